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

func (s *Server) diff(ctx context.Context, p stepParams) (work.Patch, error) {
	info, err := s.sessions.Find(p.Target)
	if err != nil {
		return work.Patch{}, err
	}
	patch, _, err := work.ReadPatch(ctx, work.Of(s.sessions.Dirs, info.Session), work.DiffOptions{Step: stepOrNow(p.Step)})
	return patch, err
}

func (s *Server) steps(ctx context.Context, p targetParams) ([]store.Step, error) {
	info, err := s.sessions.Find(p.Target)
	if err != nil {
		return nil, err
	}
	return s.sessions.Steps(ctx, info.Name)
}

func (s *Server) handoff(ctx context.Context, p deliveryParams) (work.Handover, error) {
	info, err := s.sessions.Find(p.Target)
	if err != nil {
		return work.Handover{}, err
	}
	return s.sessions.Handoff(ctx, info.Name, work.Destination{Dir: p.Dir, Step: stepOrNow(p.Step)})
}

func (s *Server) pullRequest(ctx context.Context, p deliveryParams) (session.PullRequest, error) {
	info, err := s.sessions.Find(p.Target)
	if err != nil {
		return session.PullRequest{}, err
	}
	return s.sessions.OpenPullRequest(ctx, info.Name, work.Destination{Dir: p.Dir, Step: stepOrNow(p.Step)}, "", nil, io.Discard)
}

func (s *Server) apply(ctx context.Context, p targetParams) (changes.Summary, error) {
	info, err := s.sessions.Find(p.Target)
	if err != nil {
		return changes.Summary{}, err
	}
	applied, err := s.sessions.Apply(ctx, work.Of(s.sessions.Dirs, info.Session), nil, func(string) {})
	return applied.Summary, err
}
