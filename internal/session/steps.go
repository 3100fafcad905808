package session

import (
	"context"
	"strings"

	"sylph-sbx/internal/store"
)

// Steps returns a session's checkpoints, oldest first, each with the agent's last
// call of a tool before it.
func (m Manager) Steps(ctx context.Context, name string) ([]store.Step, error) {
	tree, err := m.Work(name)
	if err != nil {
		return nil, err
	}
	steps, err := tree.Steps()
	if err != nil || len(steps) == 0 {
		return steps, err
	}
	next, did := 0, map[int]string{}
	err = m.ReadLog(ctx, name, LogQuery{}, func(line LogLine) error {
		for next < len(steps) && line.Time.After(steps[next].Time) {
			next++
		}
		for text := range strings.Lines(line.Text) {
			if call, is := strings.CutPrefix(text, "> "); is {
				did[next] = strings.TrimSpace(call)
			}
		}
		return nil
	})
	for i := range steps {
		if steps[i].Did == "" {
			steps[i].Did = did[i]
		}
	}
	return steps, err
}
