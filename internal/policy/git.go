package policy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// gitCommandsThatConfigure are the everyday commands that write git's config.
var gitCommandsThatConfigure = []string{
	"config", "remote", "branch", "submodule", "worktree", "sparse-checkout", "lfs", "maintenance", "--track",
}

var hookInstallers = []string{"pre-commit", "prek", "lefthook", "overcommit", "husky"}

// git makes git work in the project, keeps the job from changing what the host's
// git would run, and masks the project's secrets.
func (p *planner) git() error {
	mode := cmp.Or(p.Settings.Git, config.GitProtected)
	if p.Purpose == Session { // the host's git never runs in a folder of our own
		p.keepGitInForeground()
		if p.project != "" && p.Settings.Git != "" && mode != config.GitWritable {
			p.guardGit(p.gitSurvey(), mode)
		}
		if p.signsWithAgent() {
			p.signing(p.gitSurvey())
		}
		return nil
	}
	survey := p.gitSurvey()
	p.passGitContext()
	p.signing(survey)
	if survey.HasRepo() {
		p.standInForHooks(survey)
		p.keepGitInForeground()
		p.keepWorktrees(survey)
	}
	if err := p.showGitDirs(survey, mode); err != nil {
		return err
	}
	if err := p.maskSecrets(survey, mode); err != nil || mode == config.GitWritable {
		return err
	}
	if err := survey.Err(); err != nil {
		return text.Hint(err, "mend that, or leave git unprotected with --git writable")
	}
	p.guardGit(survey, mode)
	p.afterRun(func(plan.Outcome) (notes []plan.Note) {
		for _, line := range survey.Warnings() {
			notes = append(notes, plan.Warningf("%s", line))
		}
		for _, path := range survey.LeftBehind() {
			if mode == config.GitProtected && !p.userNames(path) {
				notes = append(notes, plan.Warningf("%s was read-only, and differs from git's index; if the job switched commits, "+
					"run outside: git restore %[1]s, or next time add --rw %[1]s", p.typed(path)))
			}
		}
		return notes
	})
	return nil
}

func (p *planner) gitSurvey() *gitdir.Project {
	if p.survey == nil {
		p.survey = gitdir.Survey(p.project)
	}
	return p.survey
}

func (p *planner) setGit(key, value string) {
	p.Spec.GitConfig = append(p.Spec.GitConfig, plan.GitSetting{Key: key, Value: value})
}

// keepGitInForeground lets git finish its maintenance. In the background it would
// be killed at the job's end, with its locks held.
func (p *planner) keepGitInForeground() {
	p.setGit("gc.autodetach", "false")
	p.setGit("maintenance.autodetach", "false")
}

// keepWorktrees keeps the job's git from taking a worktree that it cannot see for
// gone. A folder in the place of its .git file will do, and takes no mount.
func (p *planner) keepWorktrees(survey *gitdir.Project) {
	var dotGits []string
	p.Spec.Worktrees, dotGits = survey.Worktrees()
	for _, dotGit := range dotGits {
		if p.projectDest != p.project || !overlay.Within(p.project, dotGit) {
			p.mount(overlay.Mount{Phase: overlay.Work, Kind: overlay.Folder, Dest: dotGit, Rule: "a linked worktree"})
		}
	}
	p.setGit("gc.worktreepruneexpire", "never")
}

// showGitDirs lets in what git needs from outside the project.
func (p *planner) showGitDirs(survey *gitdir.Project, mode config.GitMode) error {
	outside, err := survey.Outside()
	if err != nil && !p.userBinds(outside) {
		return err
	}
	if err != nil || outside == "" {
		return nil
	}
	kind := overlay.Writable
	if mode == config.GitReadOnly || p.Settings.Cow.Enabled {
		kind = overlay.ReadOnly
	}
	p.mount(overlay.Mount{Phase: overlay.Work, Kind: kind, Source: outside, Rule: "the project's git folder"})
	if p.projectDest == p.project {
		return nil
	}
	// The paths between a tree and its git folder may be relative.
	const rule = "git in a moved project"
	dir := survey.Repo().Dir
	p.mount(overlay.Mount{
		Phase: overlay.Masks, Kind: overlay.File, Dest: p.projectDest + "/.git", Data: []byte("gitdir: " + dir + "\n"), Rule: rule,
	})
	if dir == outside {
		p.mount(overlay.Mount{Phase: overlay.Work, Kind: overlay.Symlink, Source: p.projectDest, Dest: p.project, Rule: rule})
	}
	return nil
}

// userBinds reports whether a bind that the user asked for shows path.
func (p *planner) userBinds(path string) bool {
	return slices.ContainsFunc(p.Settings.Binds, func(bind config.Bind) bool {
		if !filepath.IsAbs(bind.Source) {
			bind.Source = filepath.Join(p.project, bind.Source)
		}
		source, _ := p.Host.Resolve(bind.Source)
		return source == path || overlay.Within(source, path) && !overlay.Within(source, p.project)
	})
}

func (p *planner) guardGit(survey *gitdir.Project, mode config.GitMode) {
	if !survey.HasRepo() {
		return
	}
	paths := survey.Protected()
	if mode == config.GitReadOnly {
		paths = append(paths, survey.GitDirs()...)
	}
	for _, path := range paths {
		fix := "--git writable" // git replaces a file, which no bind of it allows
		if mode == config.GitReadOnly {
			fix = "--git protected"
		} else if p.isDir(path) {
			fix = "--rw " + p.typed(filepath.Clean(path))
		}
		p.mount(overlay.Mount{Phase: overlay.Masks, Kind: overlay.Protect, Source: path, Rule: "--git " + string(mode), Fix: fix})
	}
	// Git cannot record a branch's upstream, so it should neither need nor try to.
	for _, setting := range []plan.GitSetting{{Key: "push.default", Value: "current"}, {Key: "branch.autosetupmerge", Value: "false"}} {
		if survey.Values(setting.Key) == nil {
			p.Spec.GitConfig = append(p.Spec.GitConfig, setting)
		}
	}
	file := survey.Repo().Config
	if file != "" && p.Purpose == Command && !p.userNames(file) {
		p.Spec.WatchLocks = append(p.Spec.WatchLocks, file)
	}
	before, _ := p.Host.Stat(file)
	p.afterRun(func(outcome plan.Outcome) []plan.Note {
		now, _ := p.Host.Stat(file) // if that is another file, the lock was the host's
		return gitHint(p.Argv, mode, outcome.Failed, slices.Contains(outcome.Touched, file) && os.SameFile(before, now))
	})
}

// gitHint names the way out when the job met a guard, or its command may have.
func gitHint(argv []string, mode config.GitMode, failed, lockedConfig bool) []plan.Note {
	has := func(words ...string) bool {
		return slices.ContainsFunc(argv, func(word string) bool { return slices.Contains(words, filepath.Base(word)) })
	}
	isGit := len(argv) > 0 && filepath.Base(argv[0]) == "git"
	switch {
	case isGit && failed && mode == config.GitReadOnly:
		return []plan.Note{plan.Hintf("git's folder was read-only; --git protected allows commits")}
	case lockedConfig, isGit && failed && has(gitCommandsThatConfigure...), isGit && has("push") && has("-u", "--set-upstream"):
		return []plan.Note{plan.Hintf("git's config was read-only; --git writable lets git change it")}
	case failed && has(hookInstallers...) && has("install", "--install"):
		return []plan.Note{plan.Hintf("git's hooks were read-only; --git writable lets the job install them")}
	}
	return nil
}
