package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/pid1"
	"sylph-sbx/internal/seccomp"
	"sylph-sbx/overlay"
)

// Paths inside every sandbox.
const (
	// optionsFile lists bubblewrap's options.
	optionsFile = "/run/sylph-sbx/bwrap-args"
	// CgroupDir is where runtimes look for their CPU quota.
	CgroupDir = "/sys/fs/cgroup"
)

// Bubblewrap's descriptors after the wire. The view's files follow.
const (
	selfFD = pid1.WireFD + 1 + iota
	optionsFD
	listingFD
	seccompFD
	firstViewFD
)

const maxHold = 2

// launch is a bubblewrap that waits for its options, and so has not forked yet.
type launch struct {
	pid     int
	wire    *wire
	options []string
	gate    *os.File // takes the options
	listing *os.File // becomes optionsFile
	output  *os.File // bubblewrap's stderr
}

// spawn starts bubblewrap in a session of its own, out of the terminal's reach.
func spawn(c *Config) (_ *launch, err error) {
	if at := c.View.At(optionsFile); at.Kind != overlay.Tmpfs {
		return nil, fmt.Errorf("%s: the sandbox needs a private /run/sylph-sbx; choose another destination than %s",
			at.Rule, at.Dest)
	}
	if len(c.Hold) > maxHold {
		return nil, fmt.Errorf("a sandbox can hold %d files, not %d", maxHold, len(c.Hold))
	}
	view, err := c.View.Args(firstViewFD, c.BindFD)
	if err != nil {
		return nil, err
	}
	defer view.Close()

	var theirs, ours fileSet
	defer func() {
		if theirs.close(); err != nil {
			ours.close()
		}
	}()
	null := theirs.add(os.OpenFile(os.DevNull, os.O_RDWR, 0))
	self := theirs.add(os.OpenFile("/proc/self/exe", unix.O_PATH, 0))
	filter := theirs.add(memoryFile(seccomp.Filter(seccomp.Options(c.Syscalls))))
	l := &launch{options: append(c.isolation(), view.Options...), listing: ours.add(memoryFile(nil))}
	var stderr, options *os.File
	l.output, stderr = pipe(&ours, &theirs)
	options, l.gate = pipe(&theirs, &ours)
	if err := cmp.Or(theirs.err, ours.err); err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	socket := theirs.add(os.NewFile(uintptr(pair[1]), "init"), nil)
	l.wire = &wire{fd: pair[0]}
	l.askForSender(1)

	files := append([]*os.File{null, null, stderr, socket, self, options, l.listing, filter}, view.Files...)
	// Bubblewrap closes all else early, but its stdin and stdout outlast the mounts.
	copy(files[:maxHold], c.Hold)
	var fds []uintptr
	for _, file := range files {
		fds = append(fds, file.Fd())
	}
	argv := []string{"bwrap", "--args", strconv.Itoa(optionsFD), "--", "/proc/self/fd/" + strconv.Itoa(selfFD), "sylph-sbx-init"}
	// Not os.StartProcess, which forks once more to probe for pidfds.
	l.pid, err = syscall.ForkExec(c.Bwrap, argv, &syscall.ProcAttr{
		Dir: "/", Env: initEnv(strconv.Itoa(c.MaxTasks)), Files: fds, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = unix.Close(pair[0])
		return nil, fmt.Errorf("cannot run %s: %w", c.Bwrap, err)
	}
	return l, nil
}

// askForSender turns on or off that each message comes with the init's PID.
func (l *launch) askForSender(on int) {
	_ = unix.SetsockoptInt(l.wire.fd, unix.SOL_SOCKET, unix.SO_PASSCRED, on) // without it, awaitInit fails
}

// enter calls the hook, and then lets bubblewrap go on.
func (l *launch) enter(hook func(int) (string, error)) (err error) {
	defer l.listing.Close()
	defer func() {
		if err != nil {
			// First, since at the end of its options it forks, and a child whose parent is killed then waits for ever.
			_ = unix.Kill(l.pid, unix.SIGKILL)
		}
		l.gate.Close()
	}()
	cgroup := ""
	if hook != nil {
		if cgroup, err = hook(l.pid); err != nil {
			return err
		}
	}
	return l.release(cgroup)
}

// awaitInit returns when the init is up, and the kernel says that it has no capability.
func (l *launch) awaitInit(s *Sandbox) error {
	hello, err := s.greet(l.output, "it was killed while it set itself up")
	if err != nil {
		return err
	}
	l.askForSender(0)
	if s.initPID = hello.from; s.initPID == 0 {
		return errors.New("cannot tell which process is the sandbox's init")
	}
	var held [2]unix.CapUserData // the low and the high 32
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(hello.from)}, &held[0]); err != nil {
		return fmt.Errorf("cannot read the capabilities of the sandbox's init: %w", err)
	}
	if held != [2]unix.CapUserData{} {
		return &StartError{fmt.Sprintf("bubblewrap left it capabilities: %08x%08x", held[1].Permitted, held[0].Permitted)}
	}
	return nil
}

// isolation returns the options that are not about files.
func (c *Config) isolation() []string {
	options := []string{
		"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
		"--uid", strconv.Itoa(c.UID), "--gid", strconv.Itoa(c.GID), "--cap-drop", "ALL",
		"--as-pid-1", "--seccomp", strconv.Itoa(seccompFD),
	}
	if !c.Syscalls.Userns {
		options = append(options, "--disable-userns")
	}
	if !c.HostNetwork {
		options = append(options, "--unshare-net")
	}
	return options
}

// release hands bubblewrap its options, and with that lets it go on.
func (l *launch) release(cgroup string) error {
	options := l.options
	if cgroup != "" {
		// Only then: beside the host's own cgroup mounts, a namespace gives paths
		// that match none of them, and Java's runtime throws.
		options = append(options, "--unshare-cgroup", "--ro-bind", cgroup, CgroupDir)
	}
	options = append(options, "--perms", "0444", "--file", strconv.Itoa(listingFD), optionsFile)
	listing := strings.ReplaceAll(strings.Join(options, " "), " --", "\n--") + "\n"
	if _, err := l.listing.WriteAt([]byte(listing), 0); err != nil {
		return err
	}
	// If bubblewrap is gone already, its own message tells more than EPIPE would.
	_, _ = l.gate.WriteString(strings.Join(options, "\x00") + "\x00")
	return nil
}
