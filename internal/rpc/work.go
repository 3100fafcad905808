package rpc

import (
	"context"
	"io"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/work"
)

type (
	stepParams struct {
		Target string `json:"target"`
		Step   uint   `json:"step"`
	}
	deliveryParams struct {
		Target string `json:"target"`
		Dir    string `json:"dir"`
		Step   uint   `json:"step"`
	}
)

// stepOrNow takes 0 for the work as it is now.
func stepOrNow(step uint) *int {
	if step == 0 {
		return nil
	}
	return new(int(step))
}

func (s *Server) diff(ctx context.Context, info session.Info, p stepParams) (work.Patch, error) {
	patch, _, err := work.ReadPatch(ctx, work.Of(s.sessions.Dirs, info.Session), work.DiffOptions{Step: stepOrNow(p.Step)})
	return patch, err
}

func (s *Server) steps(ctx context.Context, info session.Info, _ targetParams) ([]store.Step, error) {
	return s.sessions.Steps(ctx, info.Name)
}

func (s *Server) handoff(ctx context.Context, info session.Info, p deliveryParams) (work.Handover, error) {
	return s.sessions.Handoff(ctx, info.Name, work.Destination{Dir: p.Dir, Step: stepOrNow(p.Step)})
}

func (s *Server) pullRequest(ctx context.Context, info session.Info, p deliveryParams) (session.PullRequest, error) {
	return s.sessions.OpenPullRequest(ctx, info.Name, work.Destination{Dir: p.Dir, Step: stepOrNow(p.Step)}, "", nil, io.Discard)
}

func (s *Server) apply(ctx context.Context, info session.Info, _ targetParams) (changes.Summary, error) {
	applied, err := s.sessions.Apply(ctx, work.Of(s.sessions.Dirs, info.Session), nil, func(string) {})
	return applied.Summary, err
}
