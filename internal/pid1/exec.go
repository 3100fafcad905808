package pid1

import (
	"strconv"
	"syscall"

	"sylph-sbx/internal/program"
)

// ExecStep is the step that fails when the sandbox is fine and the program is not.
const ExecStep = "execve"

// jobOOMScore makes the kernel kill a job's process before the init, and before
// the desktop.
const jobOOMScore = "500"

func (in *initProcess) exec(request Message) error {
	dir, argv, env := request.Words[0], request.Words[1:1+request.A], request.Words[1+request.A:]
	if err := syscall.Chdir(dir); err != nil {
		return during("cannot enter "+dir+" in the sandbox", err)
	}
	attr := &syscall.ProcAttr{Env: env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	for _, fd := range request.Files {
		attr.Files = append(attr.Files, uintptr(fd))
	}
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
	pid, err := program.Start(argv, attr)
	if err != nil {
		return during(ExecStep, err)
	}
	in.ids[pid] = request.ID
	select {
	case in.started <- struct{}{}:
	default:
	}
	if fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", syscall.O_WRONLY, 0); err == nil {
		_, _ = syscall.Write(fd, []byte(jobOOMScore))
		_ = syscall.Close(fd)
	}
	return nil
}
