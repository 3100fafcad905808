package doctor

import (
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// scopedSocketsABI is the Landlock that can keep a job from abstract sockets.
const scopedSocketsABI = 6

func sandboxChecks(ctx context.Context, dirs store.Dirs) []Check {
	bwrap, err := host.FindBwrap()
	if err != nil {
		return []Check{failure("bubblewrap", err)}
	}
	checks := []Check{check("bubblewrap", OK, text.Path(bwrap.Path))}
	if err := trySandbox(ctx, dirs); err != nil {
		return append(checks, failure("sandbox", err))
	}
	return append(checks, check("sandbox", OK, "one started, and ran a program"), overlays(bwrap, dirs))
}

// trySandbox goes the way of every job, with none of the user's settings.
func trySandbox(ctx context.Context, dirs store.Dirs) error {
	planned, err := policy.Resolve(policy.Request{
		Purpose: policy.Trial, Host: host.Read(), Dirs: dirs, Argv: []string{"sylph-sbx", "version"},
	})
	if err != nil {
		return err
	}
	var output strings.Builder
	result, err := job.Run(ctx, planned, job.Print(os.Stderr, true), job.Command{Stderr: &output})
	if err == nil && result.ExitCode != 0 {
		return fmt.Errorf("a program in the sandbox ended with status %d: %s", result.ExitCode, output.String())
	}
	return err
}

func overlays(bwrap host.Bwrap, dirs store.Dirs) Check {
	const loss = ", so --cow copies the project, and only the cargo, Go and npm caches start warm"
	switch {
	case !bwrap.Overlay:
		return check("overlays", Warn, "this bubblewrap has none"+loss, "install bubblewrap 0.11 or later, and put it first on PATH")
	case !bwrap.CanLayer(dirs.Data):
		return check("overlays", Warn, "the file system of "+text.Path(dirs.Data)+" cannot hold them"+loss,
			"set data-dir in the config to a folder on ext4, XFS or Btrfs")
	}
	return check("overlays", OK, "bubblewrap and the data folder support them")
}

// landlockABI is 0 where Landlock is absent or turned off.
func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

func abstractSockets(abi int) Check {
	const name = "abstract sockets"
	if abi >= scopedSocketsABI {
		return check(name, OK, fmt.Sprintf("those of the host are out of reach (Landlock ABI %d)", abi))
	}
	return check(name, Warn,
		fmt.Sprintf("with --net host a job can connect to those of the host, such as X11's (Landlock ABI %d, not %d)", abi, scopedSocketsABI),
		"use --net public or --net none, or Linux 6.12 or later with Landlock on")
}

func program(name, loss string) Check {
	path, found := host.Program(name)
	if !found {
		return check(name, Warn, "it is not on PATH, so "+loss, "sudo apt install "+name+"   # or dnf install, or pacman -S")
	}
	return check(name, OK, text.Path(path))
}
