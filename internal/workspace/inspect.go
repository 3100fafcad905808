package workspace

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// Diff writes a patch of everything since each clone's base: commits, staged and
// unstaged changes, and new files that git does not ignore. With several clones
// each path starts with its clone's name. The text is the agent's, unfiltered.
func Diff(ctx context.Context, dirs store.Dirs, clones []Checkout, stat bool, w io.Writer) error {
	for _, c := range clones {
		options := []string{"--patch", "--binary"}
		if stat {
			options = []string{"--stat=80"}
		}
		if name := filepath.Base(c.Dir); len(clones) > 1 {
			options = append(options, "--src-prefix=a/"+name+"/", "--dst-prefix=b/"+name+"/")
			if stat {
				options = append(options, "--line-prefix="+name+":", fmt.Sprint("--stat=", 79-len(name)))
			}
		}
		if err := c.inspect(ctx, dirs, w, "diff.sh", options...); err != nil {
			return c.unreadable(err)
		}
	}
	return nil
}

// Unsaved describes the work in c that was neither pushed nor handed off.
func Unsaved(ctx context.Context, dirs store.Dirs, c Checkout) ([]string, error) {
	answer := text.Head{Limit: maxAnswer}
	if err := c.inspect(ctx, dirs, &answer, "unsaved.sh"); err != nil {
		return nil, c.unreadable(err)
	}
	var work []string
	for line := range strings.Lines(strings.TrimSpace(answer.String())) {
		work = append(work, text.Line(line, 80))
	}
	return work, nil
}

func (c Checkout) unreadable(err error) error {
	return fmt.Errorf("cannot read the clone %s: %w", text.Path(c.Dir), err)
}
