package supervise

import (
	"context"
	"fmt"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/work"
)

var settingUp = stage{store.Running, store.PhaseSetup}

// setUp readies a new work tree for the agent: warm caches, then --setup. That has
// a sandbox of its own, so that what it leaves in the caches is free of any agent.
func (s *supervisor) setUp() (end outcome, ok bool) {
	if s.record.Iteration > 0 {
		return end, true
	}
	tree, script := work.Of(s.Dirs, s.record), string(s.setup.Settings.Session.Setup)
	s.await(func(context.Context) { tree.WarmCaches(script) })
	if script == "" {
		return end, true
	}
	planned, err := s.launch.Resolve(s.Dirs, session.BesideAgent(s.setup.Settings, s.record), s.record)
	if err == nil {
		err = s.openJob(planned)
	}
	if err != nil {
		return s.failure(err), false
	}
	s.transition(settingUp, "")
	s.limitTime(planned.Spec.Timeout)
	log, command := s.logOf(session.FromSetup), session.Script("set -e; "+script)
	command.Stdout, command.Stderr = log, log
	end = s.run("--setup", command)
	log.Close()
	s.limitTime(0)
	if end.cause != job.Exit || end.exitCode != 0 {
		return end, false
	}
	s.closeJob()
	s.await(func(context.Context) { tree.ShareCaches(script) })
	s.note("set-up", "")
	return end, true
}

// rewind carries out resume --step.
func (s *supervisor) rewind() (err error) {
	to := s.launch.Step
	if to == nil {
		return nil
	}
	tree, present := work.Of(s.Dirs, s.record), s.newStep()
	s.await(func(ctx context.Context) { err = tree.Rewind(ctx, *to, present) })
	if err == nil {
		s.note("rewound", fmt.Sprint("to step ", to.Number))
	}
	return err
}

// rewindTask takes the conversation back with the files, or else tells the agent of them.
func (s *supervisor) rewindTask(t *task, to store.Step) {
	if t.conversation == "" {
		return
	}
	if t.args = s.setup.Agent.Rewind(s.record.AgentState.Path, to.Conversation, to.Time); t.args != nil && !s.record.Interactive {
		t.conversation = to.Conversation
		return
	}
	s.say("the conversation cannot be rewound, so the agent is told that its files were")
	t.args, t.followUp = nil, "The user has put your files back to how they were at an earlier point of this conversation. "+
		"Look at them anew, and go on from there.\n\n"+t.followUp
}

func (s *supervisor) newStep() store.Step {
	conversation, _ := s.setup.Agent.Conversation(s.record.AgentState.Path)
	return store.Step{Time: now(), CostUSD: s.record.CostUSD, Conversation: conversation}
}

// recordSteps takes checkpoints for as long as the agent has this sandbox, if its
// requests pass the gateway.
func (s *supervisor) recordSteps() {
	if s.setup.API == nil || len(s.record.Clones) == 0 {
		return
	}
	var recorder *work.Recorder
	var err error
	tree := work.Of(s.Dirs, s.record)
	s.await(func(ctx context.Context) { recorder, err = tree.Record(ctx) })
	if s.recorder = recorder; err != nil {
		s.say("checkpoints may be missing: " + err.Error())
	}
}

func (s *supervisor) stopRecording() {
	if recorder := s.recorder; recorder != nil {
		s.recorder = nil
		s.await(func(context.Context) { recorder.Close() })
	}
}

// nextStep asks what a checkpoint needs, which is then taken outside the event loop.
type nextStep struct {
	recorder *work.Recorder
	step     store.Step
}

func (n *nextStep) apply(s *supervisor) error {
	n.recorder, n.step = s.recorder, s.newStep()
	return nil
}

// checkpoint runs while the model is at work, and the agent waits. One that fails shows among the steps.
func (s *supervisor) checkpoint() {
	if next := new(nextStep); s.ask(next) == nil && next.recorder != nil {
		next.recorder.Checkpoint(context.Background(), next.step)
	}
}
