package harness

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// An Env is one user's world: a home, a project and an environment of its own.
// Its methods fail the test when they cannot do their job.
type Env struct {
	Root    string // holds the two below, and whatever a test wants outside both
	Home    string // config and state are in their default places below it
	Project string // an empty folder; relative paths and commands start here
	t       testing.TB
	vars    map[string]string
}

// New makes an Env. When the test ends, the processes that were started in it
// are killed and its files are removed.
func New(t testing.TB) *Env {
	t.Helper()
	root, err := os.MkdirTemp(scratch, "sbx")
	if err != nil {
		t.Fatal(err)
	}
	root = resolved(root)
	e := &Env{Root: root, Home: root + "/home", Project: root + "/project", t: t}
	e.vars = map[string]string{
		"HOME": e.Home, "LANG": "C.UTF-8", "TERM": "xterm", "SHELL": "/bin/sh",
		"PATH": os.Getenv("PATH"), "USER": os.Getenv("USER"), "LOGNAME": os.Getenv("LOGNAME"),
		"XDG_RUNTIME_DIR": root + "/run",
	}
	if manager := os.Getenv("XDG_RUNTIME_DIR"); manager != "" {
		e.vars["XDG_RUNTIME_DIR"] = manager
		e.vars["DBUS_SESSION_BUS_ADDRESS"] = "unix:path=" + manager + "/bus"
	}
	t.Cleanup(e.close)
	e.check(errors.Join(os.Mkdir(e.Project, 0o755), os.Mkdir(root+"/run", 0o700)))
	e.Write("~/.gitconfig", "[user]\n\tname = Test\n\temail = test@example.org\n[init]\n\tdefaultBranch = main\n")
	return e
}

func (e *Env) close() {
	Eventually(e.t, "the test's processes are gone", func() bool {
		left := e.Processes()
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended since
		}
		return len(left) == 0
	})
	Eventually(e.t, e.Root+" is removed", func() bool { return removeTree(e.Root) == nil })
}

// Processes returns the live processes whose environment names this Env's
// home, inside a sandbox or not.
func (e *Env) Processes() []int {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	var pids []int
	for _, file := range files {
		if environ, _ := os.ReadFile(file); bytes.Contains(environ, []byte("HOME="+e.Home+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (e *Env) check(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// Setenv sets a variable for the commands that follow.
func (e *Env) Setenv(name, value string) { e.vars[name] = value }

// Unsetenv removes a variable.
func (e *Env) Unsetenv(name string) { delete(e.vars, name) }

// Getenv returns a variable.
func (e *Env) Getenv(name string) string { return e.vars[name] }

// PrependPath puts a folder first on PATH.
func (e *Env) PrependPath(dir string) { e.Setenv("PATH", e.Path(dir)+":"+e.vars["PATH"]) }

// Environ returns the variables as NAME=VALUE.
func (e *Env) Environ() []string {
	var environ []string
	for _, name := range slices.Sorted(maps.Keys(e.vars)) {
		environ = append(environ, name+"="+e.vars[name])
	}
	return environ
}

// Enter moves the test's own process into the Env, for tests that call
// packages directly. Such a test cannot be parallel.
func (e *Env) Enter() {
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		e.t.Setenv(name, "")
	}
	for name, value := range e.vars {
		e.t.Setenv(name, value)
	}
	e.t.Chdir(e.Project)
}

// Path makes a path absolute: ~/ is the home, and a relative one is in the project.
func (e *Env) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(e.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.Project, path)
}

// Write makes a file and its folders, and returns its absolute path. Only the
// owner can read it, as secrets require. A script, starting #!, is executable.
func (e *Env) Write(path, content string) string {
	e.t.Helper()
	path, mode := e.Path(path), os.FileMode(0o600)
	e.check(os.MkdirAll(filepath.Dir(path), 0o755))
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
		// A parallel test's fork would hold the file open for writing: ETXTBSY.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	e.check(os.WriteFile(path, []byte(content), mode))
	return path
}

// Read returns a file's content.
func (e *Env) Read(path string) string {
	e.t.Helper()
	content, err := os.ReadFile(e.Path(path))
	e.check(err)
	return string(content)
}

// Exists reports whether there is a file, a folder or a link at path.
func (e *Env) Exists(path string) bool {
	_, err := os.Lstat(e.Path(path))
	return err == nil
}

// Config writes the user's config.toml from a format, and returns its path.
func (e *Env) Config(format string, args ...any) string {
	e.t.Helper()
	return e.Write("~/.config/sylph-sbx/config.toml", fmt.Sprintf(format, args...))
}

// Git makes the project a checkout, with its present files in one commit.
func (e *Env) Git() {
	e.t.Helper()
	e.Sh("git init -q && git add -A && git commit -q --allow-empty -m initial")
}

// Install puts a Program into the project, and returns its absolute path.
func (e *Env) Install(name string) string {
	e.t.Helper()
	e.Run("cp", Staged("self"), e.Path(name)).OK()
	return e.Path(name)
}

// UseRust lays the host's rustup out in this home, as rustup-init would. A
// cargo from the system needs nothing.
func (e *Env) UseRust() {
	e.t.Helper()
	proxies := os.Getenv("SBX_TEST_CARGO")
	if !e.Exists(proxies + "/rustup") {
		return
	}
	const script = `mkdir -p ~/.cargo/bin && cp "$1/rustup" ~/.cargo/bin &&
		for tool in cargo rustc rustdoc; do ln -s rustup ~/.cargo/bin/$tool; done &&
		ln -s "$2" ~/.rustup`
	e.Run("sh", "-c", script, "sh", proxies, os.Getenv("SBX_TEST_RUSTUP")).OK()
	e.PrependPath("~/.cargo/bin")
}

// GoProxy returns a GOPROXY that serves this module's dependencies offline.
func GoProxy() string { return "file://" + os.Getenv("SBX_TEST_GOMODCACHE") + "/cache/download" }

// A Bwrap is one of the two that tests run with.
type Bwrap string

// NewBwrap is the default; see the package comment for how to change that.
const (
	OldBwrap Bwrap = "old" // has no overlays
	NewBwrap Bwrap = "new"
)

// UseBwrap chooses the bwrap on PATH.
func (e *Env) UseBwrap(which Bwrap) { e.PrependPath(Staged("bwrap/" + string(which))) }

// EachBwrap runs a subtest with each bwrap, in an Env of its own.
func EachBwrap(t *testing.T, test func(t *testing.T, e *Env)) {
	for _, which := range []Bwrap{OldBwrap, NewBwrap} {
		t.Run(string(which), func(t *testing.T) {
			e := New(t)
			e.UseBwrap(which)
			test(t, e)
		})
	}
}
