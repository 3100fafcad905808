package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/program"
)

// jobOOMScore makes the kernel kill a job's process before the init, and before
// the desktop.
const jobOOMScore = "500"

var stockThreadsOnce sync.Once

// exec starts a program. Only a failure of the program itself carries an errno.
func (in *initProcess) exec(request message) error {
	dir, argv, env := request.words[0], request.words[1:1+request.A], request.words[1+request.A:]
	if err := unix.Chdir(dir); err != nil {
		return errors.New("cannot enter " + dir + " in the sandbox: " + err.Error())
	}
	attr := &syscall.ProcAttr{Env: env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	for _, fd := range request.files {
		attr.Files = append(attr.Files, uintptr(fd))
	}
	switch terminalUse(request.B) {
	case ownSession:
		attr.Sys = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	case initSession:
		if err := unix.IoctlSetInt(request.files[0], unix.TIOCSCTTY, 0); err != nil {
			return errors.New("cannot take the terminal: " + err.Error())
		}
		attr.Sys = &syscall.SysProcAttr{Foreground: true, Ctty: request.files[0]}
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	pid, err := program.Start(argv, attr)
	if err != nil {
		return fmt.Errorf("%s: %w", argv[0], err)
	}
	in.ids[pid] = request.ID
	select {
	case in.started <- struct{}{}:
	default:
	}
	_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte(jobOOMScore), 0)
	stockThreadsOnce.Do(stockThreads)
	return nil
}
