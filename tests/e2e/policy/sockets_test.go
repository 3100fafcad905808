package policy_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"sylph-sbx/tests/harness"
)

// connect succeeds if the socket in its argument accepts a connection.
func connect() {
	if _, err := net.Dial("unix", os.ExpandEnv(os.Args[1])); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func listen(t *testing.T, path string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return path
}

func folderInTmp(t *testing.T, pattern string) string {
	dir, err := os.MkdirTemp("/tmp", pattern)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Not parallel: other tests in blacklist mode would see these folders come and go.
func TestHostSockets(t *testing.T) {
	e := harness.New(t)
	program := e.Install("connect")
	e.Setenv("XDG_RUNTIME_DIR", e.Home+"/run")
	e.Setenv("SSH_AUTH_SOCK", e.Home+"/agent")
	for _, path := range []string{
		e.Home + "/run/service", e.Home + "/agent", e.Home + "/.gnupg/S", folderInTmp(t, "tmux-") + "/default",
	} {
		e.Run(program, listen(t, path)).OK()
		e.Sbx(program, path).Exits(1)
		e.Sbx("--blacklist", program, path).Exits(1)
	}

	// The documented limits: a socket in a bound folder, and one that no list knows.
	other := listen(t, e.Home+"/app/socket")
	e.Sbx(program, other).Exits(1)
	e.Sbx("--ro", "~/app", program, other).OK()
	e.Sbx("--blacklist", program, other).OK()
}

func TestAbstractSocket(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	program, name := e.Install("connect"), "@"+filepath.Base(e.Root)
	e.Run(program, listen(t, name)).OK()
	e.Sbx("--net", "none", program, name).Exits(1)

	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno == 0 && abi >= 6 {
		e.Sbx(program, name).Exits(1)
	} else {
		e.Run("sh", "-c", "sylph-sbx doctor 2>&1").Prints("abstract")
	}
}

func TestAllowDisplayAndAudio(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	program := e.Install("connect")
	e.Sbx("--allow", "display", "true").OK().Says("this host has no display")

	e.Setenv("XDG_RUNTIME_DIR", e.Home+"/run")
	e.Setenv("WAYLAND_DISPLAY", "wayland-7")
	for _, name := range []string{"wayland-7", "pulse/native", "pipewire-0", "service"} {
		listen(t, e.Home+"/run/"+name)
	}
	for _, mode := range []string{"--whitelist", "--blacklist"} {
		for socket, feature := range map[string]string{
			"$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY": "display",
			"$XDG_RUNTIME_DIR/pulse/native":     "audio",
			"$XDG_RUNTIME_DIR/pipewire-0":       "audio",
		} {
			other := map[string]string{"display": "audio", "audio": "display"}[feature]
			e.Sbx(mode, "--allow", feature, program, socket).OK()
			e.Sbx(mode, "--allow", other, program, socket).Exits(1)
		}
		e.Sbx(mode, "--allow", "display,audio", program, "$XDG_RUNTIME_DIR/service").Exits(1)
	}
}
