package pid1

import (
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
)

// jobOOMScore makes the kernel kill a job's process before the init, and before
// the desktop.
const jobOOMScore = "500"

// oomScore is our own score. It is raised for the time of a fork, since a child
// whose score is set afterwards may have forked already.
var oomScore struct {
	fd     uintptr
	usual  string
	digits [8]byte
}

// openOOMScore must precede harden, after which the file is root's. Without it
// the kernel only picks its victim less well.
func openOOMScore() {
	oomScore.fd, _ = program.Open(unsafe.StringData("/proc/self/oom_score_adj\x00"), syscall.O_RDWR)
	oomScore.usual = unsafe.String(&oomScore.digits[0], len(program.Read(syscall.SYS_READ, oomScore.fd, oomScore.digits[:])))
}

func setOOMScore(score string) {
	_, _, _ = syscall.RawSyscall6(syscall.SYS_PWRITE64, oomScore.fd, uintptr(unsafe.Pointer(unsafe.StringData(score))), uintptr(len(score)), 0, 0, 0)
}
