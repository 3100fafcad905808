package pid1

import (
	"syscall"

	"sylph-sbx/internal/program"
)

// BareEnv is the whole environment of an init that is to serve with no sandbox.
// Orphans then come to it as a subreaper, and it finds its processes in /proc.
func BareEnv() []string { return []string{"GOMAXPROCS=2", marker + "=" + bareValue} }

const (
	bareValue           = "bare"
	prSetChildSubreaper = 36
)

func becomeSubreaper() error {
	if err := syscall.Access("/proc/thread-self/children", 0); err != nil {
		return during("this kernel does not list a process's children", err)
	}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0); errno != 0 {
		return during("prctl", errno)
	}
	return standApart()
}

// outliveSignals gives a bare init what PID 1 has from the kernel, so that a hang-up
// leaves it to clean up. A program that it started later would inherit that.
func outliveSignals() {
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		SetAction(signal, Ignore)
	}
}

// signalAll reports whether the signal reached any of the job's processes.
func signalAll(signal syscall.Signal) (reached bool) {
	self := syscall.Getpid()
	if self == 1 {
		return syscall.Kill(-1, signal) == nil
	}
	for _, pid := range program.Descendants(self) {
		reached = syscall.Kill(pid, signal) == nil || reached
	}
	return reached
}
