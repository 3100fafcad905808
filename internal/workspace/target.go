package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// repoVariables would turn the host's git to another repository, as they do in a hook.
var repoVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}

// target is a checkout of the user's own, the only kind that the host's git is run in.
type target struct {
	ctx          context.Context
	program, dir string
	env          []string
}

func openTarget(ctx context.Context, dirs store.Dirs, hostDir string) (target, error) {
	dir, err := overlay.Resolve(hostDir)
	if err == nil {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return target{}, err
	}
	if dirs.JobsWrite(dir) {
		return target{}, fmt.Errorf("%s is a folder that agents write; hand off into a checkout of your own", text.Path(dir))
	}
	root := gitdir.Root(dir)
	if root == "" {
		return target{}, text.Hint(fmt.Errorf("%s is not in a git checkout", text.Path(dir)),
			"name your checkout: sylph-sbx handoff NAME DIR")
	}
	return newTarget(ctx, dirs, root)
}

func newTarget(ctx context.Context, dirs store.Dirs, root string) (target, error) {
	program, found := host.Program("git", root, dirs.State, dirs.Data)
	if !found {
		return target{}, errors.New("git is not on PATH; install it")
	}
	return target{ctx, program, root, slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(repoVariables, name)
	})}, nil
}

// command is out of reach of a signal to our process group, so that it never
// leaves one of git's locks behind.
func (t target) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.ctx, t.program, append([]string{"--no-optional-locks", "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = t.dir, t.env, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func (t target) git(args ...string) (string, error) { return t.feed(nil, args...) }

// feed returns git's output without its last newline.
func (t target) feed(stdin io.Reader, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := t.command(args...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil && stderr.Len() > 0 {
		err = errors.New(text.Line(stderr.String(), 600))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// commit returns the commit that name stands for, or "" if there is none.
func (t target) commit(name string) string {
	commit, _ := t.git("rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}")
	return commit
}

// setting returns the last value of the keys that match a pattern.
func (t target) setting(pattern string) string {
	found, _ := t.git("config", "--get-regexp", "^"+pattern+"$")
	_, value, _ := strings.Cut(found[strings.LastIndex(found, "\n")+1:], " ")
	return value
}

// filters names those that the checkout's own config has, and those of the user or system.
func (t target) filters() (own, shared []string) {
	keys, _ := t.git("config", "--show-scope", "--name-only", "--get-regexp", `^filter\..*\.(clean|process)$`)
	for line := range strings.Lines(keys) {
		scope, key, _ := strings.Cut(line, "\tfilter.")
		if name := key[:max(0, strings.LastIndex(key, "."))]; scope == "global" || scope == "system" {
			shared = append(shared, name)
		} else if !slices.Contains(own, name) {
			own = append(own, name)
		}
	}
	return own, shared
}

// ownFilters names the filters that this checkout has and a clone of it lacks,
// such as git-crypt's.
func (t target) ownFilters() []string {
	own, shared := t.filters()
	return slices.DeleteFunc(own, func(name string) bool { return slices.Contains(shared, name) })
}

// inert keeps git from running what the checkout's config names. It is for a look
// that the user did not ask for.
func (t target) inert() target {
	own, _ := t.filters()
	t.env = append(slices.Clip(t.env), "GIT_ALLOW_PROTOCOL=none", fmt.Sprint("GIT_CONFIG_COUNT=", 3*len(own)))
	for i, name := range own {
		for j, key := range []string{"clean", "process", "required"} {
			t.env = append(t.env, fmt.Sprintf("GIT_CONFIG_KEY_%d=filter.%s.%s", 3*i+j, name, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", 3*i+j))
		}
	}
	return t
}
