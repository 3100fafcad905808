package pid1

import (
	"runtime"
	"syscall"
	"unsafe"
)

const (
	seccompSetFilter    = 1
	seccompNewListener  = 8
	seccompWaitKillable = 32 // from Linux 5.19: no signal fails a call that the listener has taken
	maxInstructions     = 4096
)

// watch installs the filter in a file on this thread, for every program to inherit,
// and returns its listener. One copy stays open: a process can have but one
// listener, and a job's own could let the calls pass that ours refuses.
func watch(file int) ([]int, error) {
	var code [maxInstructions]syscall.SockFilter
	n, err := syscall.Pread(file, unsafe.Slice((*byte)(unsafe.Pointer(&code)), unsafe.Sizeof(code)), 0)
	if err != nil {
		return nil, during("pread", err)
	}
	program := syscall.SockFprog{Len: uint16(uintptr(n) / unsafe.Sizeof(code[0])), Filter: &code[0]}
	call := map[string]uintptr{"amd64": 317, "arm64": 277}[runtime.GOARCH]
	fd, _, errno := syscall.RawSyscall(call, seccompSetFilter, seccompNewListener|seccompWaitKillable, uintptr(unsafe.Pointer(&program)))
	if errno == syscall.EINVAL {
		fd, _, errno = syscall.RawSyscall(call, seccompSetFilter, seccompNewListener, uintptr(unsafe.Pointer(&program)))
	}
	if errno != 0 {
		return nil, during("seccomp", errno)
	}
	listener, err := syscall.Dup(int(fd))
	return []int{listener}, during("dup", err)
}
