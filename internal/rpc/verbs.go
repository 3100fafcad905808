package rpc

import (
	"context"
	"fmt"
	"reflect"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

type (
	targetParams struct {
		Target string `json:"target"`
	}
	steerParams struct {
		Target string `json:"target"`
		Text   string `json:"text"`
		Now    bool   `json:"now"`
	}
	resumeParams struct {
		Target string `json:"target"`
		Prompt string `json:"prompt" rpc:"optional"`
		Step   uint   `json:"step"`
	}
	attachParams struct {
		Target  string `json:"target"`
		Command string `json:"command"`
	}
	resizeParams struct {
		Target string  `json:"target"`
		Memory string  `json:"memory" rpc:"optional"`
		CPUs   float64 `json:"cpus"`
		Tasks  uint    `json:"tasks"`
	}
	done struct {
		OK bool `json:"ok"`
	}
)

// onTarget makes a method of a function that takes the session which its params' Target names.
func onTarget[P, R any](s *Server, run func(context.Context, session.Info, P) (R, error)) func(context.Context, P) (R, error) {
	return func(ctx context.Context, p P) (none R, _ error) {
		info, err := s.sessions.Find(reflect.ValueOf(p).FieldByName("Target").String())
		if err != nil {
			return none, err
		}
		return run(ctx, info, p)
	}
}

func (s *Server) peek(_ context.Context, info session.Info, _ targetParams) (session.Glimpse, error) {
	return s.sessions.Peek(info.Name)
}

func (s *Server) stop(ctx context.Context, info session.Info, _ targetParams) (session.Info, error) {
	return s.sessions.Stop(ctx, info.Name)
}

func (s *Server) wait(ctx context.Context, info session.Info, _ targetParams) (session.Info, error) {
	return s.sessions.Wait(ctx, info.Name)
}

func (s *Server) resume(_ context.Context, info session.Info, p resumeParams) (session.Info, error) {
	again := session.Again{Terminal: info.Interactive, Step: stepOrNow(p.Step)}
	if p.Prompt != "" {
		again.Flags = []config.Flag{{Name: "prompt", Value: config.Secret(p.Prompt)}}
	}
	return s.sessions.Resume(info.Name, again)
}

func (s *Server) ack(_ context.Context, p targetParams) (done, error) {
	return done{true}, s.sessions.Ack(p.Target)
}

func (s *Server) steer(_ context.Context, info session.Info, p steerParams) (session.Steered, error) {
	return s.sessions.Steer(info.Name, p.Text, p.Now)
}

func (s *Server) attach(ctx context.Context, info session.Info, p attachParams) (actionResult, error) {
	stdout, stderr := text.Tail{Limit: maxOutput}, text.Tail{Limit: maxOutput}
	status, err := s.sessions.Run(ctx, info.Name, p.Command, &stdout, &stderr)
	return actionResult{info.Name, "", status, stdout.String(), stderr.String(), stdout.Cut || stderr.Cut}, err
}

func (s *Server) compare(ctx context.Context, p targetParams) ([]session.Candidate, error) {
	names, err := s.sessions.Batch(p.Target)
	if err != nil {
		return nil, err
	}
	return s.sessions.Compare(ctx, names)
}

func (s *Server) change(op control.Op) func(context.Context, targetParams) (done, error) {
	return func(ctx context.Context, p targetParams) (done, error) {
		return done{true}, s.sessions.Change(ctx, p.Target, control.Request{Op: op})
	}
}

func (s *Server) resize(ctx context.Context, p resizeParams) (done, error) {
	var flags []config.Flag
	for name, value := range map[string]string{"memory": p.Memory, "cpus": fmt.Sprint(p.CPUs), "tasks": fmt.Sprint(p.Tasks)} {
		if value != "" && value != "0" {
			flags = append(flags, config.Flag{Name: name, Value: config.Secret(value)})
		}
	}
	return done{true}, s.sessions.Resize(ctx, p.Target, flags)
}
