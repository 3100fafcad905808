package pid1

import (
	"strconv"
	"syscall"

	"sylph-sbx/internal/program"
)

// ExecStep is the step that fails when the sandbox is fine and the program is not.
const ExecStep = "execve"

// closed stands for a descriptor that a program does not get.
const closed = ^uintptr(0)

// jobOOMScore makes the kernel kill a job's process before the init, and before
// the desktop.
const jobOOMScore = "500"

// oomScore is our own score. It is raised for the time of a fork, since a child
// whose score is set afterwards may have forked already.
type oomScore struct {
	fd    int
	usual []byte
}

// openOOMScore must precede harden, after which the file is root's. Without it
// the kernel only picks its victim less well.
func openOOMScore() oomScore {
	fd, _ := syscall.Open("/proc/self/oom_score_adj", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	usual := make([]byte, 8)
	n, _ := syscall.Read(fd, usual)
	return oomScore{fd, usual[:max(n, 0)]}
}

func (s oomScore) set(score []byte) { _, _ = syscall.Pwrite(s.fd, score, 0) }

func (in *initProcess) exec(request Message) error {
	dir, words := request.Words[0], request.Words[1:]
	if err := syscall.Chdir(dir); err != nil {
		return during("cannot enter "+dir+" in the sandbox", err)
	}
	attr := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Setpgid: true}}
	for i, fd := range request.Files {
		number, _ := strconv.Atoi(words[i])
		for len(attr.Files) <= number {
			attr.Files = append(attr.Files, closed)
		}
		attr.Files[number] = uintptr(fd)
	}
	words = words[len(request.Files):]
	argv := words[:request.A]
	attr.Env = words[request.A:]
	switch TerminalUse(request.B) {
	case OwnSession:
		attr.Sys = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	case InitSession:
		if _, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, attr.Files[0], syscall.TIOCSCTTY, 0); errno != 0 {
			return during("cannot take the terminal", errno)
		}
		attr.Sys = &syscall.SysProcAttr{Foreground: true, Ctty: request.Files[0]}
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	in.score.set([]byte(jobOOMScore))
	pid, err := program.Start(argv, attr)
	in.score.set(in.score.usual)
	if err != nil {
		return during(ExecStep, err)
	}
	in.ids[pid] = request.ID
	if syscall.Getpid() != 1 {
		outliveSignals()
	}
	select {
	case in.started <- struct{}{}:
	default:
	}
	return nil
}
