package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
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
	program, err := lookPath(argv[0], env)
	if err != nil {
		return err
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
	pid, err := syscall.ForkExec(program, argv, attr)
	if errors.Is(err, unix.ENOEXEC) && isText(program) {
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", program}, argv[1:]...), attr)
	}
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

// lookPath searches the job's PATH, not ours.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	path := ""
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	if err := os.Setenv("PATH", path); err != nil {
		return "", err
	}
	program, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", unix.ENOENT
	}
	return program, nil
}

// isText tells a script with no #! line, which a shell would run, from a
// binary for another machine.
func isText(program string) bool {
	file, err := os.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 80)
	n, _ := file.Read(start)
	return !strings.ContainsRune(string(start[:n]), 0)
}
