package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/overlay"
)

// inspection is a script that runs on a snapshot of a clone, which it cannot change.
type inspection struct {
	scripts []string
	args    []string
	content bool // it reads the content of uncommitted files, not only their hashes
	ignored bool // the files that git ignores are part of the work
	stdout  io.Writer
	heir    string // a new clone that it may write
}

// inspect returns the script's notes for the user. No config applies, so that work
// can be saved even when that no longer loads. What git has to store goes to disk,
// and to memory only if the disk is full.
func (c Checkout) inspect(ctx context.Context, what inspection) (notes []string, err error) {
	var stderr string
	stdout := &watchedWriter{Writer: what.stdout}
	what.stdout = stdout
	scratch, done, err := c.Dirs.TakeScratch()
	if err == nil {
		stderr, err = c.runInspection(ctx, what, scratch)
		done()
	}
	// Programs have many words for a full disk, so any complaint may be one.
	if scratch == "" || err != nil && stderr != "" && !stdout.used {
		stderr, err = c.runInspection(ctx, what, "")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the clone %s: %w", text.Path(c.Path), err)
	}
	for line := range strings.Lines(stderr) {
		if note, ok := strings.CutPrefix(line, "note: "); ok {
			notes = append(notes, text.Line(note, 200))
		}
	}
	return notes, nil
}

func (c Checkout) runInspection(ctx context.Context, what inspection, scratch string) (stderr string, err error) {
	own := []overlay.Mount{bind(overlay.ReadOnly, c.Path, cloneDest)}
	if scratch != "" {
		own = append(own, bind(overlay.Writable, scratch, scratchDest))
	}
	if what.heir != "" {
		own = append(own, bind(overlay.Writable, what.heir, "/heir"))
	}
	if host.Exists(c.History) {
		own = append(own, bind(overlay.ReadOnly, c.History, historyDest))
	}
	return run(ctx, policy.Request{
		Dirs: c.Dirs, Own: own, Argv: append(shell(append([]string{"common.sh", "snapshot.sh"}, what.scripts...)...), what.args...),
		Help: policy.Help{Timeout: inspectLimit, Env: append(c.variables(),
			variable("SCRATCH", scratchDest), flag("CONTENT", what.content), flag("IGNORED", what.ignored))},
	}, nil, what.stdout)
}

// watchedWriter notes whether anything was written.
type watchedWriter struct {
	io.Writer
	used bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.used = true
	return w.Writer.Write(p)
}

// DiffOptions say what Diff shows.
type DiffOptions struct {
	Stat    bool   // a line for each file in place of the patch
	Ignored bool   // also the files that git ignores
	Prefix  string // if not empty, the folder that each path is to start with
}

// Diff writes a patch of the agent's commits, staged and unstaged changes and new
// files, as a pull request would show them. It returns lines for the user about
// what that leaves out. The patch holds the agent's text, unfiltered.
func (c Checkout) Diff(ctx context.Context, options DiffOptions, w io.Writer) (notes []string, err error) {
	args := []string{"--patch", "--binary"}
	switch name := options.Prefix; {
	case options.Stat && name != "":
		args = []string{"--line-prefix=" + name + ":", fmt.Sprint("--stat=", 79-len(name))}
	case options.Stat:
		args = []string{"--stat=80"}
	case name != "":
		args = append(args, "--src-prefix=a/"+name+"/", "--dst-prefix=b/"+name+"/")
	}
	return c.inspect(ctx, inspection{scripts: []string{"upstream.sh", "diff.sh"}, args: args, content: true, ignored: options.Ignored, stdout: w})
}

// PassOn puts the work, committed or not, into a clone in which no agent has run.
func (c Checkout) PassOn(ctx context.Context, heir Checkout) error {
	_, err := c.inspect(ctx, inspection{scripts: []string{"inherit.sh"}, content: true, stdout: io.Discard, heir: heir.Path})
	return err
}

// Survey is what a clone holds.
type Survey struct {
	Tree    string   // the id of its files, if they differ from the base
	Unsaved []string // describes the work that was neither pushed nor handed off
	Ignored []string // the paths that git ignores, less what a build makes again
}

// Survey looks for all that would be lost with the clone.
func (c Checkout) Survey(ctx context.Context) (Survey, error) {
	if _, err := os.Lstat(filepath.Join(c.Path, ".git", "lfs", "objects")); err == nil && len(c.Delivered) == 0 {
		c.HandedOff = nil // nothing says that the LFS content went along
	}
	answer := text.Head{Limit: maxAnswer}
	if _, err := c.inspect(ctx, inspection{scripts: []string{"unsaved.sh"}, stdout: &answer}); err != nil {
		return Survey{}, err
	}
	findings, ignored, _ := strings.Cut(answer.String(), "\n\n")
	lines := strings.Split(findings, "\n")
	survey := Survey{Tree: strings.TrimPrefix(lines[0], "same")}
	for _, line := range lines[1:] {
		survey.Unsaved = append(survey.Unsaved, text.Line(line, 80))
	}
	for path := range strings.FieldsFuncSeq(ignored, isNUL) {
		full := filepath.Join(c.Path, path)
		if filepath.IsLocal(path) && !toolchain.IsBuildOutput(full) && store.HoldsFiles(full) {
			survey.Ignored = append(survey.Ignored, path)
		}
	}
	if answer.Cut {
		survey.Ignored = append(survey.Ignored, "more")
	}
	return survey, nil
}

func isNUL(r rune) bool { return r == 0 }
