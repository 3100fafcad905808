package session

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

const maxCount = 50

// SpawnAll is Spawn for a caller that honours --count. With an error, it returns
// the sessions that had started by then.
func (m Manager) SpawnAll(request Request) ([]Info, error) {
	o := request.order()
	o.Many = true
	a, err := o.ask(request.Notice)
	if err != nil {
		return nil, err
	}
	if len(a.Names) == 0 {
		return []Info{a.Info}, nil
	}
	var started []Info
	o.Many, o.Launch.Batch = false, a.Batch
	o.Launch.drop("name")
	for i, name := range a.Names {
		one, notice := o, request.Notice
		one.Launch = o.Launch.With(config.Flag{Name: "name", Value: config.Secret(name)}, config.Flag{Name: "background", Value: "true"})
		if i > 0 {
			notice = nil // they would be the same
		}
		info, err := one.place(notice)
		if err != nil {
			return started, fmt.Errorf("%s: %w", name, err)
		}
		info.Background = a.Info.Background // whether the caller is to wait
		started = append(started, info)
	}
	return started, nil
}

// nameBatch answers an order for several sessions with their names, and starts none.
func (c *Charge) nameBatch(record store.Session, count int) error {
	if count > maxCount {
		return fmt.Errorf("--count may be %d at most", maxCount)
	}
	if volumes := volumesOf(record); len(volumes) > 0 {
		return text.Hint(fmt.Errorf("the sessions of a --count cannot share the volume %s", volumes[0]),
			"leave out --workspace and --agent-state, and each gets folders of its own")
	}
	c.answer = answer{Batch: record.Name, Info: Info{Session: record}}
	for i := 1; i <= count; i++ {
		name := fmt.Sprint(record.Name, "-", i)
		if err := store.CheckName(name); err != nil {
			return fmt.Errorf("--name: %w", err)
		}
		if !c.lacksRecord(name) {
			return text.Hint(fmt.Errorf("a session called %s exists", name), "pick another --name")
		}
		c.answer.Names = append(c.answer.Names, name)
	}
	return nil
}

// Batch returns the sessions of the --count that has that name, or that the session target is of.
func (m Manager) Batch(target string) (names []string, err error) {
	list, err := m.List()
	if err != nil {
		return nil, err
	}
	batches := map[string][]string{}
	var known []string
	for _, info := range list {
		if info.Batch != "" && batches[info.Batch] == nil {
			known = append(known, info.Batch)
		}
		if info.Batch != "" {
			batches[info.Batch] = append(batches[info.Batch], info.Name)
		}
	}
	if names := batches[target]; names != nil {
		return names, nil
	}
	if info, err := m.Find(target); err == nil && info.Batch != "" {
		return batches[info.Batch], nil
	}
	return nil, text.Hint(fmt.Errorf("%w of a --count is called %q; there are: %s", ErrNotFound, text.Line(target, store.MaxName),
		text.Line(cmp.Or(strings.Join(known, ", "), "none"), MaxDetail)), "start some with sylph-sbx spawn --count N")
}

// Candidate is one of several sessions on the same task.
type Candidate struct {
	Info
	Check   string `json:"check"` // passed, failed or none
	Files   int    `json:"files_changed"`
	Added   int    `json:"lines_added"`
	Removed int    `json:"lines_removed"`
}

// Compare returns the sessions, the best first: one that is done, that passed its
// check, left protected paths alone and changed something; then the cheapest, the
// one with the smallest diff, and the quickest.
func (m Manager) Compare(ctx context.Context, names []string) ([]Candidate, error) {
	candidates := make([]Candidate, len(names))
	for i, name := range names {
		info, err := m.Get(name)
		if err != nil {
			return nil, err
		}
		c := &candidates[i]
		*c = Candidate{Info: info, Check: "none"}
		if info.Verify != nil {
			c.Check = map[bool]string{true: "passed", false: "failed"}[info.Verify.ExitCode == 0]
		}
		from, to := io.Pipe()
		go func() {
			_, err := work.Of(m.Dirs, info.Session).Diff(ctx, work.DiffOptions{}, to)
			to.CloseWithError(err)
		}()
		if err := c.count(from); err != nil {
			c.Detail = text.Line("cannot read its work: "+err.Error(), MaxDetail) // the others are still worth comparing
		}
	}
	slices.SortFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(a.flaws(), b.flaws()), cmp.Compare(a.CostUSD, b.CostUSD),
			cmp.Compare(a.Added+a.Removed, b.Added+b.Removed), cmp.Compare(a.WallSeconds, b.WallSeconds), cmp.Compare(a.Name, b.Name))
	})
	return candidates, nil
}

// flaws has a bit for each, the gravest highest.
func (c Candidate) flaws() (bits int) {
	for _, flaw := range []bool{c.State != store.Done, c.Check == "failed", len(c.Tampered) > 0, c.Files == 0} {
		if bits <<= 1; flaw {
			bits++
		}
	}
	return bits
}

// count reads a patch, whose lines may have any length.
func (c *Candidate) count(patch io.Reader) error {
	lines := bufio.NewReader(patch)
	for inHunk, continued := false, false; ; {
		line, more, err := lines.ReadLine()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case continued || len(line) == 0:
		case bytes.HasPrefix(line, []byte("diff --git ")):
			c.Files, inHunk = c.Files+1, false
		case line[0] == '@':
			inHunk = true
		case inHunk && line[0] == '+':
			c.Added++
		case inHunk && line[0] == '-':
			c.Removed++
		}
		continued = more
	}
}
