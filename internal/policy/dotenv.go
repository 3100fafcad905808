package policy

import (
	"fmt"
	"slices"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// maskEnvFiles masks untracked .env files, and says so if the job fails.
func (p *planner) maskEnvFiles(survey *gitdir.Project) error {
	before, err := p.Dirs.MaskedFiles()
	if err != nil {
		return err
	}
	files, err := survey.EnvFiles(before)
	if err != nil {
		return fmt.Errorf("cannot look for .env files: %w", err)
	}
	released := slices.DeleteFunc(slices.Clone(before), func(file string) bool {
		return !overlay.Within(p.project, file) || slices.Contains(files, file)
	})
	added := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return slices.Contains(before, file) })
	if len(added)+len(released) > 0 {
		p.effect(plan.RecordMasks{Added: added, Released: released})
	}
	for _, file := range files {
		p.mount(overlay.Mount{Phase: overlay.Masks, Kind: overlay.Hide, Source: file, Rule: "an untracked .env file"})
	}
	p.afterRun(func(outcome plan.Outcome) []plan.Note {
		if !outcome.Failed {
			return nil
		}
		return p.dotenvHint(files)
	})
	return nil
}

func (p *planner) dotenvHint(files []string) []plan.Note {
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return !overlay.Within(p.project, file) || slices.ContainsFunc(p.Spec.Mounts, func(m overlay.Mount) bool {
			source, _ := p.Host.Resolve(m.Source)
			return m.Phase >= overlay.User && source == file // the user has decided about it
		})
	})
	if len(files) == 0 {
		return nil
	}
	name := text.ShellPath(strings.TrimPrefix(files[0], p.Dir+"/"))
	what := name + " was masked"
	if len(files) > 1 {
		what = fmt.Sprintf("%s and %d more like it were masked", name, len(files)-1)
	}
	return []plan.Note{plan.Hintf("%s; if the job needs it, add --ro %s", what, name)}
}
