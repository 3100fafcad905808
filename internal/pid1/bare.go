package pid1

import (
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
)

// descendants has room for every process of the machine.
var descendants []int32

func becomeSubreaper() failure {
	const prSetChildSubreaper, pidMaxLimit = 36, 4 << 20
	fd, errno := program.Open(unsafe.StringData("/proc/thread-self/children\x00"), syscall.O_RDONLY)
	if errno != 0 {
		return failure{"this kernel does not list a process's children", errno}
	}
	program.Close(fd)
	if descendants = mapped[int32](pidMaxLimit); descendants == nil {
		return failure{"mmap", syscall.ENOMEM}
	}
	if _, errno := call(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0); errno != 0 {
		return failure{"prctl", errno}
	}
	// What PID 1 has from the kernel, so that a hang-up leaves us to clean up.
	setUnlessIgnored(wake, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	return standApart()
}
