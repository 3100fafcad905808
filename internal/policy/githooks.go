package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/sshfiles"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/overlay"
)

// Git tells a hook, and whatever that runs, what it is working on.
var (
	hookPaths = []string{"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_QUARANTINE_PATH"}
	hookWords = []string{"GIT_PREFIX", "GIT_NAMESPACE", "GIT_ALTERNATE_OBJECT_DIRECTORIES"}
)

// passGitContext lets a job that a hook starts see the commit in the making, and
// the settings that git was given with -c or in variables, unless one holds a secret.
func (p *planner) passGitContext() {
	p.passenv(hookWords...)
	for _, name := range hookPaths {
		if path := p.Host.Getenv(name); path != "" {
			p.setenv(name, p.inSandbox(path))
		}
	}
	// Git takes an index that it cannot find for an empty one.
	if index := p.Host.Getenv("GIT_INDEX_FILE"); filepath.IsAbs(index) && !overlay.Within(p.project, index) {
		p.mount(overlay.Mount{Phase: overlay.Base, Kind: overlay.ReadOnly, Source: index, Optional: true, Rule: "GIT_INDEX_FILE"})
	}

	isSecret := func(setting string) bool {
		key, value, _ := strings.Cut(strings.ReplaceAll(setting, "'", ""), "=")
		return toolchain.IsGitSecret(key, value)
	}
	if given := p.Host.Getenv("GIT_CONFIG_PARAMETERS"); !slices.ContainsFunc(strings.Split(given, "' '"), isSecret) {
		p.passenv("GIT_CONFIG_PARAMETERS")
	}
	count, _ := strconv.Atoi(p.Host.Getenv("GIT_CONFIG_COUNT"))
	names := []string{"GIT_CONFIG_COUNT"}
	for i := range min(count, len(p.Host.Environ)) {
		key, value := fmt.Sprint("GIT_CONFIG_KEY_", i), fmt.Sprint("GIT_CONFIG_VALUE_", i)
		if toolchain.IsGitSecret(p.Host.Getenv(key), p.Host.Getenv(value)) {
			return
		}
		names = append(names, key, value)
	}
	p.passenv(names...)
}

// standIn takes the place of a hook's program. Git heeds the status of these hooks alone.
const standIn = `#!/bin/sh
printf >&2 'sylph-sbx: the %%s hook lies outside the project; to let it run, add --ro %%s\n' "${0##*/}" %s
case ${0##*/} in pre-* | *-msg | *update | *-validate | *-to-checkout) exit 1 ;; esac
`

// standInForHooks keeps git from passing over a hook that the job cannot see. The
// real one stays out, since a job may have made the link that leads to it.
func (p *planner) standInForHooks(survey *gitdir.Project) {
	for _, hook := range survey.OutsideHooks() {
		if !p.shows(hook.Target) && (!p.hasImage() || overlay.Within(p.home, hook.Target)) {
			p.mount(overlay.Mount{ // in the first phase, so that any bind of the real one covers it
				Phase: overlay.Base, Kind: overlay.File, Source: hook.Path, Rule: "a hook outside the project",
				Data: fmt.Appendf(nil, standIn, text.Quote(text.Line(text.ShellPath(hook.Target), 0))),
			})
		}
	}
}

// signsWithAgent reports whether the job's git can sign: with an ssh key, in the agent.
func (p *planner) signsWithAgent() bool {
	return p.Settings.SSH && p.project != "" && slices.Contains(p.gitSurvey().Values("gpg.format"), "ssh")
}

// signing lets git sign if it can. If not, a commit is made unsigned, and a line says so.
func (p *planner) signing(survey *gitdir.Project) {
	if p.signsWithAgent() {
		p.setGit("gpg.ssh.program", "ssh-keygen")
		for _, key := range survey.Values("user.signingkey") {
			p.showPublicKey(key)
		}
		return
	}
	for _, key := range []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"} {
		if survey.SetsItself(key) { // the copy of the user's config has none
			p.setGit(key, "false")
		}
	}
	asked := slices.ContainsFunc(survey.Values("commit.gpgsign"), func(value string) bool {
		return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
	})
	if !asked {
		return
	}
	way := "to sign the last one, run outside: git commit --amend --no-edit"
	if slices.Contains(survey.Values("gpg.format"), "ssh") {
		way = "--ssh lets it sign with a key of your agent"
	}
	committed := survey.WatchCommits()
	p.afterRun(func(plan.Outcome) []plan.Note {
		if !committed() {
			return nil
		}
		return []plan.Note{plan.Noticef("the job's commits are unsigned, as your keys are hidden; %s", way)}
	})
}

// showPublicKey copies the public half of a signing key, with which ssh-keygen asks the agent.
func (p *planner) showPublicKey(key string) {
	if rest, inHome := strings.CutPrefix(key, "~/"); inHome {
		key = filepath.Join(p.home, rest)
	}
	file := strings.TrimSuffix(filepath.Clean(key), ".pub") + ".pub"
	if public := sshfiles.PublicKey(file, p.Spec.Untrusted()); public != "" && filepath.IsAbs(file) && !overlay.Within(p.project, file) {
		p.mount(overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: file, Data: []byte(public + "\n"), Rule: "--ssh"})
	}
}
