package sandbox

import (
	"cmp"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/pid1"
)

// startBare starts the init with no bubblewrap. It forks only when it is asked to.
func (s *Sandbox) startBare(c *Config) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	var theirs, ours fileSet
	defer ours.close()
	socket, null := theirs.add(os.NewFile(uintptr(pair[1]), "init"), nil), theirs.add(os.OpenFile(os.DevNull, os.O_RDWR, 0))
	output, stderr := pipe(&ours, &theirs)
	if err = cmp.Or(theirs.err, ours.err); err == nil {
		s.pid, err = syscall.ForkExec("/proc/self/exe", []string{"sylph-sbx-init"}, &syscall.ProcAttr{
			Dir: "/", Env: initEnv(pid1.Bare), Files: []uintptr{null.Fd(), null.Fd(), stderr.Fd(), socket.Fd()},
		})
	}
	theirs.close()
	s.wire, s.initPID = &wire{fd: pair[0]}, s.pid
	if err == nil && c.Enter != nil {
		_, err = c.Enter(s.pid)
	}
	if err != nil {
		return err
	}
	if c.Foreground {
		s.signals = catchSignals()
	}
	_, err = s.greet(output, "its init was killed")
	return err
}
