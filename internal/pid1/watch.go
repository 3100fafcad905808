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
func watch(file uintptr) outcome {
	var code [maxInstructions]syscall.SockFilter
	n, _, errno := syscall.RawSyscall6(syscall.SYS_PREAD64, file, uintptr(unsafe.Pointer(&code)), unsafe.Sizeof(code), 0, 0, 0)
	if errno != 0 {
		return opened("pread", 0, errno)
	}
	filter := syscall.SockFprog{Len: uint16(n / unsafe.Sizeof(code[0])), Filter: &code[0]}
	sysSeccomp := uintptr(317)
	if runtime.GOARCH == "arm64" {
		sysSeccomp = 277
	}
	fd, _, errno := syscall.RawSyscall(sysSeccomp, seccompSetFilter, seccompNewListener|seccompWaitKillable, uintptr(unsafe.Pointer(&filter)))
	if errno == syscall.EINVAL {
		fd, _, errno = syscall.RawSyscall(sysSeccomp, seccompSetFilter, seccompNewListener, uintptr(unsafe.Pointer(&filter)))
	}
	if errno == 0 {
		fd, errno = call(syscall.SYS_FCNTL, fd, syscall.F_DUPFD_CLOEXEC, 0)
	}
	return opened("seccomp", fd, errno)
}
