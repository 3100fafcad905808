package policy

import (
	"fmt"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/overlay"
)

// maskSecrets masks the project's untracked .env files, and the tokens in its tools' and git's settings.
func (p *planner) maskSecrets(survey *gitdir.Project, mode config.GitMode) error {
	before, err := p.Dirs.MaskedFiles()
	if err != nil {
		return err
	}
	listings, _ := p.Host.ReadFile(p.Dirs.ListingsFile(p.project)) // without them, the search takes longer
	secrets, err := survey.Secrets(before, listings, toolchain.ProjectSettings)
	if err != nil {
		return fmt.Errorf("cannot look for .env files: %w", err)
	}
	if secrets.Listings != nil {
		p.effect(plan.WriteState{Path: p.Dirs.ListingsFile(p.project), Data: secrets.Listings, What: "the project's folders, for the next search for .env files"})
	}
	if !secrets.Whole {
		p.Notes = append(p.Notes, plan.Warningf("the project has over %d folders, and the deepest were not searched for .env files; "+
			"put a file CACHEDIR.TAG in a folder that has none below it", gitdir.MaxFolders))
	}
	p.maskEnvFiles(survey, secrets.EnvFiles, before)
	p.maskTokens(secrets, mode)
	p.maskReflogs(survey)
	return nil
}

func (p *planner) maskEnvFiles(survey *gitdir.Project, found []gitdir.EnvFile, before []string) {
	var files []string
	for _, file := range found {
		files = append(files, file.Path)
		rule := "an untracked .env file"
		if file.Clean != nil {
			rule = "a token in untracked settings"
		}
		p.mount(overlay.Mount{
			Phase: overlay.Masks, Kind: overlay.Hide, Source: file.Path, Data: file.Clean, Rule: rule, Fix: "--ro " + p.typed(file.Path),
		})
		if file.Exclude != "" && !p.userNames(file.Path) {
			p.ignoreInGit(file.Exclude, file.Name)
		}
	}
	p.Spec.WatchOpens = files
	released := slices.DeleteFunc(slices.Clone(before), func(file string) bool {
		return !overlay.Within(p.project, file) || slices.Contains(files, file)
	})
	added := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return slices.Contains(before, file) })
	if len(added)+len(released) > 0 {
		p.effect(plan.RecordMasks{Added: added, Released: released})
	}
	p.afterRun(func(outcome plan.Outcome) (notes []plan.Note) {
		for _, file := range survey.StagedStandIns(found) {
			notes = append(notes, plan.Warningf("%s is masked, so it was staged empty or without its tokens, and a reset would overwrite yours; "+
				"run: git rm --cached %[1]s", p.typed(file)))
		}
		told := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !slices.Contains(outcome.Touched, file) })
		if len(told) == 0 && outcome.Failed { // it may have looked at no more than the size
			told = files
		}
		return append(notes, p.dotenvHint(told)...)
	})
}

func (p *planner) dotenvHint(files []string) []plan.Note {
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !overlay.Within(p.project, file) || p.userDecided(file) })
	if len(files) == 0 {
		return nil
	}
	name := p.typed(files[0])
	what := name + " was masked"
	if len(files) > 1 {
		what = fmt.Sprintf("%s and %d more like it were masked", name, len(files)-1)
	}
	return []plan.Note{plan.Hintf("%s; if the job needs it, add --ro %s", what, name)}
}

// maskTokens hides the files in which git keeps credentials, and shows a copy of
// each config file that holds one.
func (p *planner) maskTokens(secrets gitdir.Secrets, mode config.GitMode) {
	var masked []string
	mask := func(file string, shown []byte) {
		p.mount(overlay.Mount{
			Phase: overlay.Masks, Kind: overlay.Hide, Source: file, Data: shown, Rule: "a token of git's", Fix: "--ro " + p.typed(file),
		})
		masked = append(masked, file)
	}
	for _, file := range secrets.Configs {
		switch clean, hasSecrets := toolchain.RepoConfig(file); {
		case !hasSecrets:
		case mode == config.GitWritable: // git replaces the file, which no mount allows
			p.notice("%s holds a token, which --git writable lets the job read", p.typed(file.Path))
		default:
			mask(file.Path, clean)
		}
	}
	for _, file := range secrets.Stores {
		mask(file, nil)
	}
	p.afterRun(func(outcome plan.Outcome) []plan.Note {
		at := slices.IndexFunc(masked, func(file string) bool { return outcome.Failed && !p.userDecided(file) })
		if at < 0 {
			return nil
		}
		return []plan.Note{plan.Hintf("the tokens in %s were left out; if the job needs them, add --ro %[1]s", p.typed(masked[at]))}
	})
}

// maskReflogs gives git copies that it can add to, as it must with each commit.
func (p *planner) maskReflogs(survey *gitdir.Project) {
	logs := survey.Reflogs(func(line string) bool { return toolchain.Reflog(line) != line })
	for _, log := range logs {
		p.mount(overlay.Mount{
			Phase: overlay.Masks, Kind: overlay.Hide, Source: log.Path, Data: []byte(toolchain.Reflog(log.Content)), Private: true,
			Rule: "a token in git's log", Fix: "--rw " + p.typed(log.Path),
		})
	}
	if logs != nil { // to expire entries, git would have to replace those files
		p.setGit("gc.reflogexpire", "never")
		p.setGit("gc.reflogexpireunreachable", "never")
	}
}

// typed returns a path of the host as the user would type it.
func (p *planner) typed(path string) string {
	return text.ShellPath(strings.TrimPrefix(path, p.Dir+"/"))
}

// userNames reports whether a bind that the user asked for is of that very file.
func (p *planner) userNames(file string) bool {
	return slices.ContainsFunc(p.Settings.Binds, func(bind config.Bind) bool {
		source, _ := p.fromProject(bind.Source)
		source, _ = p.Host.Resolve(source)
		return source == file && bind.Dest == ""
	})
}

// userDecided reports whether any rule of the user's is about that very file.
func (p *planner) userDecided(file string) bool {
	return slices.ContainsFunc(p.Spec.Mounts, func(m overlay.Mount) bool {
		if m.Phase < overlay.User {
			return false
		}
		source, _ := p.Host.Resolve(m.Source)
		return source == file
	})
}
