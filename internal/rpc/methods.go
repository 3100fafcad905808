package rpc

import (
	"cmp"
	"context"
	"errors"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	defaultLines = 50
	maxLines     = 100_000
	maxOutput    = 1 << 20 // of each stream of an action
)

// Server answers from the same queries as the command line's --json.
type Server struct {
	version  string
	sessions session.Manager
	settings func() (*config.Settings, error)
	methods  map[string]method

	jobs, queries chan struct{} // a value for each that is under way
}

// NewServer calls settings for each request that needs the config, so that an
// edit acts at once.
func NewServer(version string, sessions session.Manager, settings func() (*config.Settings, error)) *Server {
	s := &Server{version: version, sessions: sessions, settings: settings}
	s.jobs, s.queries = make(chan struct{}, maxJobs), make(chan struct{}, maxQueries)
	s.methods = map[string]method{
		"schema":        define("Describe the methods", s.schema),
		"ping":          define("Check that the server is up", s.ping),
		"timeline":      define("The latest events, oldest first", s.timeline),
		"inbox":         define("What needs a person; with all, what was acknowledged too", s.inbox),
		"agents.list":   define("All sessions, the most recently started first", s.agents),
		"agent.diff":    define("All that a session has changed, as a patch", onTarget(s, s.diff)).runsJob(),
		"agent.steps":   define("A session's checkpoints", onTarget(s, s.steps)),
		"agent.handoff": define("Bring a session's work into the checkout at dir, as a branch", onTarget(s, s.handoff)).runsJob(),
		"agent.apply":   define("Write the work of a session with --here into its checkout", onTarget(s, s.apply)).runsJob(),
		"agent.pr":      define("Push a session's work from the checkout at dir, and open a pull request", onTarget(s, s.pullRequest)).runsJob(),
		"agent.logs":    define("The last lines of a session's log", onTarget(s, s.logs)),
		"agent.peek":    define("What an agent is doing: its screen, or its last steps", onTarget(s, s.peek)),
		"agent.steer":   define("Send a message to a running agent; now interrupts its step", onTarget(s, s.steer)),
		"agent.attach":  define("Run a line of shell beside an agent, and wait for it", onTarget(s, s.attach)).runsJob(),
		"agent.compare": define("The sessions of one --count, the best first", s.compare).runsJob(),
		"agent.stop":    define("End a session, and wait for its hooks", onTarget(s, s.stop)).runsJob(),
		"agent.wait":    define("Wait for the end of a session", onTarget(s, s.wait)).runsJob(),
		"agent.resume":  define("Start an ended session again, with a further prompt or from a step", onTarget(s, s.resume)).runsJob(),
		"agent.pause":   define("Pause a session, or a command by its PID", s.change(control.Pause)),
		"agent.unpause": define("Let a paused session or command go on", s.change(control.Unpause)),
		"agent.resize":  define("Change the caps of a session or command", s.resize),
		"inbox.ack":     define("Take a session's present items out of the inbox", s.ack),
		"actions.list":  define("The actions of the config", s.actions),
		"actions.run":   define("Run an action in a session's sandbox, and wait for it", onTarget(s, s.runAction)).runsJob(),
	}
	return s
}

func codeOf(err error) int {
	if errors.Is(err, session.ErrNotFound) {
		return noSuchSession
	}
	return methodFailed
}

type (
	noParams       struct{}
	timelineParams struct {
		Lines uint `json:"lines"`
	}
	inboxParams struct {
		All bool `json:"all"`
	}
	logsParams struct {
		Target string `json:"target"`
		Lines  uint   `json:"lines"`
	}
	actionParams struct {
		Target string `json:"target"`
		Action string `json:"action"`
	}
)

type schema struct {
	Protocol string            `json:"jsonrpc"`
	Methods  map[string]method `json:"methods"`
}

func (s *Server) schema(context.Context, noParams) (schema, error) {
	return schema{protocolVersion, s.methods}, nil
}

type pong struct {
	OK      bool   `json:"ok"`
	Version string `json:"version"`
}

func (s *Server) ping(context.Context, noParams) (pong, error) { return pong{true, s.version}, nil }

func lineCount(asked uint) (int, error) {
	if asked > maxLines {
		return 0, faultf(invalidParams, `"lines" may be %d at most`, maxLines)
	}
	return int(cmp.Or(asked, defaultLines)), nil
}

func (s *Server) timeline(_ context.Context, p timelineParams) ([]store.Event, error) {
	lines, err := lineCount(p.Lines)
	if err != nil {
		return nil, err
	}
	return s.sessions.Timeline("", lines)
}

func (s *Server) inbox(_ context.Context, p inboxParams) ([]session.Item, error) {
	return s.sessions.Inbox(p.All)
}

func (s *Server) agents(context.Context, noParams) ([]session.Info, error) { return s.sessions.List() }

func (s *Server) logs(_ context.Context, info session.Info, p logsParams) ([]session.LogLine, error) {
	lines, err := lineCount(p.Lines)
	if err != nil {
		return nil, err
	}
	return s.sessions.Logs(info.Name, lines)
}

func (s *Server) actions(context.Context, noParams) ([]session.Action, error) {
	settings, err := s.settings()
	if err != nil {
		return nil, err
	}
	return session.Actions(settings), nil
}

// actionResult is a result also when the action failed.
type actionResult struct {
	Name      string `json:"name"`
	Action    string `json:"action,omitempty"`
	ExitCode  int    `json:"exit_code"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Truncated bool   `json:"truncated"`
}

func (s *Server) runAction(ctx context.Context, info session.Info, p actionParams) (actionResult, error) {
	settings, err := s.settings()
	if err != nil {
		return actionResult{}, err
	}
	// The end is where a build says what went wrong.
	stdout, stderr := text.Tail{Limit: maxOutput}, text.Tail{Limit: maxOutput}
	status, err := s.sessions.RunAction(ctx, info.Name, p.Action, settings, &stdout, &stderr)
	return actionResult{info.Name, p.Action, status, stdout.String(), stderr.String(), stdout.Cut || stderr.Cut}, err
}
