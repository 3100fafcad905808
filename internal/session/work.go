package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
	"sylph-sbx/internal/workspace"
)

// Diff is a session's work as a patch.
type Diff = work.Patch

// Work returns a session's work tree.
func (m Manager) Work(name string) (work.Workspace, error) {
	info, err := m.Get(name)
	return work.Of(m.Dirs, info.Session), err
}

// Diff returns up to 16 MiB of a session's changes, or with stat how much in which files.
func (m Manager) Diff(ctx context.Context, name string, stat bool) (Diff, error) {
	tree, err := m.Work(name)
	if err != nil {
		return Diff{}, err
	}
	patch, _, err := work.ReadPatch(ctx, tree, work.DiffOptions{Stat: stat})
	return patch, err
}

// Handoff brings a session's work into a checkout, as the branch sylph/NAME.
func (m Manager) Handoff(ctx context.Context, name string, to work.Destination) (work.Handover, error) {
	tree, err := m.Work(name)
	if err != nil {
		return work.Handover{}, err
	}
	done, err := tree.Handoff(ctx, to)
	if err == nil {
		m.delivered(name, "handed-off", "to "+text.Path(gitdir.Root(to.Dir)))
	}
	return done, err
}

// delivered takes a session that is done out of the inbox. On a full disk that
// fails, and the work is safe all the same.
func (m Manager) delivered(name, event, detail string) {
	_, _ = m.Dirs.Session(name).Update(func(record *store.Session) {
		if record.State == store.Done && len(record.Clones) == 1 {
			record.AckedAt = now()
		}
	})
	_ = m.Note(name, event, detail)
}

// Apply writes the work of a session that was spawned with --here into its checkout.
func (m Manager) Apply(ctx context.Context, tree work.Tree, paths []string, notice func(string)) (changes.Applied, error) {
	applied, err := tree.Apply(ctx, paths, notice)
	if _, isSession := tree.(work.Workspace); isSession && err == nil && applied.Left.String() == "" {
		m.delivered(tree.Name(), "applied", applied.Summary.String())
	}
	return applied, err
}

// PullRequest is what pr opened, or found open.
type PullRequest struct {
	Name   string   `json:"name"`
	Branch string   `json:"branch"`
	URL    string   `json:"url"`
	Left   []string `json:"left"` // what is still only in the clone
}

// maxMessageInPR bounds the agent's words in a pull request.
const maxMessageInPR = 16 << 10

// OpenPullRequest hands a session's work off, and then pushes it and opens a pull
// request from that checkout. Without to.Dir, that is the one that the session came
// from, or else the one that holds cwd. The push may ask on stdin and stderr.
func (m Manager) OpenPullRequest(ctx context.Context, name string, to work.Destination, cwd string, stdin io.Reader, stderr io.Writer) (PullRequest, error) {
	pr := PullRequest{Name: name, Branch: work.Branch(name)}
	info, err := m.Get(name)
	if err != nil {
		return pr, err
	}
	proposal := workspace.Proposal{Branch: pr.Branch, Title: name, Base: to.Base, Users: work.Of(m.Dirs, info.Session).Uncommitted()}
	if len(info.Clones) == 1 {
		clone := info.Clones[0]
		if proposal.Base = cmp.Or(to.Base, clone.Branch); filepath.IsAbs(clone.Source) && gitdir.Root(clone.Source) == clone.Source && !m.Dirs.JobsWrite(clone.Source) {
			cwd = clone.Source
		}
	}
	to.Dir = cmp.Or(to.Dir, cwd)
	forge, err := workspace.FindForge(ctx, m.Dirs, to.Dir)
	if err != nil {
		return pr, text.Hint(err, "%s makes a branch of its work in your checkout", command("handoff", name))
	}
	done, err := m.Handoff(ctx, name, to)
	if pr.Left = done.Left; err == nil && !slices.Contains(done.Branches, pr.Branch) {
		err = fmt.Errorf("%s has changed nothing, so there is no pull request to open", name)
	}
	if err != nil {
		return pr, err
	}
	if !agent.IsScript(info.Agent) && info.Asked != "" {
		proposal.Title = text.Line(info.Asked, 72)
	}
	// As a block of code, its words fetch no image, mention nobody and give the forge no command.
	output, _ := m.Output(name)
	message := text.Plain(Redact("", output.Message[:min(len(output.Message), maxMessageInPR)]))
	proposal.Body = "The last message of " + info.Agent + ":\n\n    " + strings.NewReplacer("\n", "\n    ", "\r", "").Replace(strings.TrimSpace(message))
	if pr.URL, err = forge.Propose(proposal, stdin, stderr); err == nil {
		_ = m.Note(name, "pull-request", pr.URL) // it is open all the same
	}
	return pr, err
}
