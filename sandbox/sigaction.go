package sandbox

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// action is the kernel's struct sigaction on amd64 and arm64. Package os/signal
// has no way to give a signal its default action back.
type action struct{ handler, flags, restorer, mask uint64 }

var (
	defaultAction = action{handler: 0}
	ignoreAction  = action{handler: 1}
)

// setAction returns the action that it replaced.
func setAction(signal syscall.Signal, next action) (previous action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&previous)), unsafe.Sizeof(next.mask), 0, 0)
	return previous
}
