package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// Forge is where a checkout's pull requests go, reached with the user's own git and login.
type Forge struct {
	checkout     target
	remote       string
	tool, client string // gh or glab, and its path
}

// FindForge changes nothing. It fails if the checkout that holds dir has no remote,
// or the user no program for it.
func FindForge(ctx context.Context, dirs store.Dirs, dir string) (Forge, error) {
	t, err := openTarget(ctx, dirs, dir)
	if err != nil {
		return Forge{}, err
	}
	list, _ := t.git("remote")
	remotes := strings.Fields(list)
	if len(remotes) == 0 {
		return Forge{}, fmt.Errorf("%s has no remote to open a pull request on", text.Path(t.dir))
	}
	f := Forge{checkout: t, remote: remotes[0]}
	for _, name := range []string{"origin", t.setting("remote.pushdefault")} {
		if slices.Contains(remotes, name) {
			f.remote = name
		}
	}
	tools := []string{"gh", "glab"}
	address, _ := t.git("config", "remote."+f.remote+".url")
	if github, gitlab := strings.Index(address, "github"), strings.Index(address, "gitlab"); gitlab >= 0 && (github < 0 || gitlab < github) {
		tools = tools[1:]
	} else if github >= 0 {
		tools = tools[:1]
	}
	for _, f.tool = range tools {
		if path, found := host.Program(f.tool, t.dir, dirs.State, dirs.Data); found {
			f.client = path
			return f, nil
		}
	}
	return f, fmt.Errorf("a pull request needs %s, which is not on PATH", strings.Join(tools, " or "))
}

// Proposal is a pull request to open.
type Proposal struct {
	Branch string
	Base   string // empty: the forge's default
	Title  string
	Body   string
	Users  Uncommitted
}

// Uncommitted are the files of the user's that a session took along.
type Uncommitted struct{ Added, Edited []string }

// privateIn returns those that ref would publish, and that the checkout still does not
// track, or has under skip-worktree or assume-unchanged.
func (t target) privateIn(ref string, users Uncommitted) []string {
	list := func(args ...string) map[string]bool {
		names, _ := t.git(args...)
		set := map[string]bool{}
		for name := range strings.FieldsFuncSeq(names, isNUL) {
			set[name] = true
		}
		return set
	}
	paths := slices.Concat(users.Added, users.Edited)
	if len(paths) == 0 {
		return nil
	}
	pushed := list("log", "-z", "--format=", "--name-only", "--no-renames", ref, "--not", "HEAD", "--")
	tracked, passedOver := map[string]bool{}, map[string]bool{}
	for tagged := range list("ls-files", "-z", "-v") {
		tag, path, _ := strings.Cut(tagged, " ")
		tracked[path], passedOver[path] = true, passedOver[path] || slices.Contains(passedOverTags, tag)
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		return !pushed[path] || !passedOver[path] && (tracked[path] || slices.Contains(users.Edited, path))
	})
}

// Propose pushes the branch and opens its pull request, or finds the one that is
// open. It returns what the forge's program says, which is an address.
func (f Forge) Propose(p Proposal, stdin io.Reader, stderr io.Writer) (string, error) {
	t, ref := f.checkout, "refs/heads/"+p.Branch
	if _, err := t.git("merge-base", "HEAD", ref); err != nil {
		return "", fmt.Errorf("%s shares no history with %s, so it was not pushed", p.Branch, text.Path(t.dir))
	}
	if private := t.privateIn(ref, p.Users); len(private) > 0 {
		return "", text.Hint(fmt.Errorf("%s was not pushed, as it holds files of yours that git does not track, or is told to pass over: %s",
			p.Branch, text.Line(strings.Join(private, ", "), 400)), "git add those that may be published, or mend the branch and push it yourself")
	}
	push := t.command("push", "--quiet", "--no-follow-tags", "--force-with-lease="+ref, "--", f.remote, ref+":"+ref)
	push.SysProcAttr, push.Stdin, push.Stderr = nil, stdin, stderr // it may ask for a passphrase
	if err := push.Run(); err != nil {
		return "", fmt.Errorf("cannot push %s to %s: %w", p.Branch, f.remote, err)
	}
	args, base := []string{"pr", "create", "--head", p.Branch, "--title", p.Title, "--body", p.Body}, "--base"
	if f.tool == "glab" {
		args, base = []string{"mr", "create", "--yes", "--source-branch", p.Branch, "--title", p.Title, "--description", p.Body}, "--target-branch"
	}
	if p.Base != "" {
		args = append(args, base, p.Base)
	}
	complaint := text.Tail{Limit: maxMessage}
	open := exec.CommandContext(t.ctx, f.client, args...)
	open.Dir, open.Env, open.Stderr = t.dir, t.env, &complaint
	out, err := open.Output()
	said := strings.TrimSpace(complaint.String())
	switch {
	case err == nil:
		said = strings.TrimSpace(string(out))
	case !strings.Contains(said, "already exists"):
		return "", fmt.Errorf("%s was pushed, but %s opened no pull request: %s", p.Branch, f.tool, cmp.Or(text.Line(said, 400), err.Error()))
	}
	return text.Line(said[strings.LastIndex(said, "\n")+1:], 0), nil
}
