package pid1

import (
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
)

// Action is the kernel's struct sigaction on amd64 and arm64. Package os/signal
// has no way to give a signal its default action back.
type Action struct{ handler, flags, restorer, mask uint64 }

// The two actions that need no handler.
var (
	Default = Action{handler: 0}
	Ignore  = Action{handler: 1}
)

var (
	// wake is the init's one handler, in assembler. It adds to the eventfd wakeFD, and
	// restarts the system call that it came in.
	wake   Action
	wakeFD uintptr
)

// SetAction returns the action that it replaced.
func SetAction(signal syscall.Signal, next Action) (previous Action) {
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&previous)), unsafe.Sizeof(next.mask), 0, 0)
	return previous
}

// setUnlessIgnored leaves a signal ignored, as under nohup, for the job to inherit.
func setUnlessIgnored(action Action, signals ...syscall.Signal) {
	for _, signal := range signals {
		if SetAction(signal, action).handler == Ignore.handler {
			SetAction(signal, Ignore)
		}
	}
}

// shedHandlers removes the Go runtime's fatal handlers. The kernel then drops
// what the job sends to its PID 1.
func shedHandlers() {
	setUnlessIgnored(Default, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGABRT,
		syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGTERM, syscall.SIGSTKFLT, syscall.SIGSYS)
}

// The ways of changeMask.
const block, unblock = 0, 1

//go:nosplit
//go:norace
func changeMask(how uintptr, signal syscall.Signal) {
	set := uint64(1) << uint(signal-1)
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, how, uintptr(unsafe.Pointer(&set)), 0, unsafe.Sizeof(set), 0, 0)
}

// watchChildren makes wakeFD readable whenever a child ends or stops.
func watchChildren() failure {
	fd, errno := call(syscall.SYS_EVENTFD2, 0, syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	wakeFD = fd
	SetAction(syscall.SIGCHLD, wake)
	changeMask(unblock, syscall.SIGCHLD)
	return failure{"eventfd", errno}
}

func clearWake() {
	var count [8]byte
	program.Read(syscall.SYS_READ, wakeFD, count[:])
}
