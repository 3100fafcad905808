package pid1

import (
	"syscall"
	"unsafe"
)

// Action is the kernel's struct sigaction on amd64 and arm64. Package os/signal
// has no way to give a signal its default action back.
type Action struct{ handler, flags, restorer, mask uint64 }

// The two actions that need no handler.
var (
	Default = Action{handler: 0}
	Ignore  = Action{handler: 1}
)

// SetAction returns the action that it replaced.
func SetAction(signal syscall.Signal, next Action) (previous Action) {
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&previous)), unsafe.Sizeof(next.mask), 0, 0)
	return previous
}
