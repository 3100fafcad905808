// Package work is where a job's changes lie until the user takes them: a session's
// workspace, which may be a volume, or the layer of a copy-on-write run. The
// commands that show, deliver or remove them know only a Tree.
package work

import (
	"context"
	"io"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/text"
)

// Tree holds a job's work.
type Tree interface {
	Name() string
	// Diff writes a patch that holds the job's text, unfiltered. It returns lines
	// for the user about what that leaves out.
	Diff(ctx context.Context, options DiffOptions, w io.Writer) (notes []string, err error)
	// Apply brings the changes at or below the absolute paths, or all, into the user's files.
	Apply(ctx context.Context, paths []string, notice func(string)) (changes.Applied, error)
	// Unsaved is the one rule for what Remove would lose.
	Unsaved(ctx context.Context) (Unsaved, error)
	// Remove drops the tree, whatever it holds.
	Remove() error
}

// DiffOptions say what Diff shows.
type DiffOptions struct {
	Stat    bool // a line for each file in place of the patch
	Ignored bool // also the files that git ignores
	Step    *int // of a session; nil: as it is now
}

// maxPatch bounds a patch that is held in memory.
const maxPatch = 16 << 20

// Patch is a tree's changes. It may hold escape sequences.
type Patch struct {
	Name      string `json:"name"`
	Patch     string `json:"patch"`
	Truncated bool   `json:"truncated"`
}

// ReadPatch returns up to 16 MiB of what Diff writes.
func ReadPatch(ctx context.Context, tree Tree, options DiffOptions) (Patch, []string, error) {
	patch := text.Head{Limit: maxPatch}
	notes, err := tree.Diff(ctx, options, &patch)
	return Patch{tree.Name(), patch.String(), patch.Cut}, notes, err
}

// Unsaved is what exists only in a tree.
type Unsaved struct {
	Work    []string // described in a few words each; only --force or discard drops it
	Ignored []string // paths that git ignores and no build makes again; rm names them
}
