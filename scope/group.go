package scope

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"sylph-sbx/internal/userbus"
)

// scoped is a Tree whose totals and caps are the kernel's.
type scoped struct {
	*Tree
	scope *Scope
}

// Group returns the Group of a started Scope, whose processes are those of tree.
// Closing it closes the tree alone.
func (s *Scope) Group(tree *Tree) Group { return scoped{tree, s} }

func (g scoped) Sample() Sample {
	if slices.ContainsFunc(g.scope.unapplied, func(name string) bool { return name != "cpu" }) {
		return g.Tree.Sample() // the cgroup does not count what it does not cap
	}
	sample := g.sample(g.read(), g.fileBytes())
	sample.Usage, sample.Firm = g.scope.Usage(), g.scope.group.firm()
	return sample
}

func (g scoped) Set(ctx context.Context, limits Limits) error {
	s := g.scope
	limits.Tasks = min(limits.Tasks, mostTasks)
	ctx, cancel := context.WithTimeout(ctx, userbus.Timeout)
	defer cancel()
	if err := s.setProperties(ctx, s.unit, capProperties(limits, s.config.Limits)); err != nil {
		return fmt.Errorf("cannot change the caps of %s: %w", s.unit, err)
	}
	s.mu.Lock()
	s.config.Limits = limits
	s.mu.Unlock()
	missing := slices.DeleteFunc(s.group.unapplied(limits), func(name string) bool { return slices.Contains(s.unapplied, name) })
	if len(missing) > 0 {
		return &UnappliedError{Caps: missing}
	}
	return g.Tree.Set(ctx, limits)
}

// Reclaim takes Linux 5.19. The kernel also fails it when it finds less than was asked for.
func (g scoped) Reclaim(bytes int64) {
	_ = os.WriteFile(g.scope.Dir()+"/memory.reclaim", strconv.AppendInt(nil, bytes, 10), 0)
}
