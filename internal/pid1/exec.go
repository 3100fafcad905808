package pid1

import (
	"slices"
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
)

// A command is all that a new process needs on its way to execve.
type command struct {
	file      *byte
	argv, env []*byte // each ends in nil
	terminal  TerminalUse
	files     []int32         // the request's, which closes them
	numbers   [MaxFiles]int32 // that the program knows them by
}

// found is the file of the latest command.
var found program.File

func (r *request) exec() failure {
	place := childWith(0)
	if place == nil {
		return failure{"too many programs in one sandbox", syscall.EAGAIN}
	}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CHDIR, uintptr(unsafe.Pointer(r.words[0])), 0, 0); errno != 0 {
		return failure{"cannot enter %s in the sandbox", errno}
	}
	c := command{file: found.Pointer(), terminal: TerminalUse(r.B), files: r.files[:r.fileCount]}
	for i := range c.files {
		c.numbers[i] = int32(number(word(r.words[1+i])))
	}
	if c.terminal == InitSession {
		if _, errno := call(syscall.SYS_IOCTL, uintptr(c.files[0]), syscall.TIOCSCTTY, 0); errno != 0 {
			return failure{"cannot take the terminal", errno}
		}
	}
	argv, env := r.words[1+len(c.files):][:r.A], r.words[1+len(c.files):][r.A:]
	if errno := found.Find(word(argv[0]), searchPath(env)); errno != 0 {
		return failure{ExecStep, errno}
	}
	// A place for a shell's name, argv, nil, env and nil.
	lists := mapped[*byte](1 + len(argv) + 1 + len(env) + 1)
	if lists == nil {
		return failure{ExecStep, syscall.ENOMEM}
	}
	c.argv, c.env = lists[1:], lists[1+len(argv)+1:]
	copy(c.argv, argv)
	copy(c.env, env)
	pid, errno := c.start()
	if errno == syscall.ENOEXEC && found.IsText() {
		lists[0], lists[1] = unsafe.StringData("sh\x00"), found.Pointer()
		c.file, c.argv = unsafe.StringData(program.Shell+"\x00"), lists
		pid, errno = c.start()
	}
	unmap(lists)
	*place = child{pid, r.ID}
	return failure{ExecStep, errno}
}

func searchPath(env []*byte) (path string) {
	const key = "PATH="
	for _, variable := range env {
		if text := word(variable); len(text) >= len(key) && text[:len(key)] == key {
			path = text[len(key):]
		}
	}
	return path
}

// start returns when the program runs. If it cannot, the child sends the errno down a pipe.
func (c *command) start() (pid int, errno syscall.Errno) {
	var pipe [2]int32
	if _, _, errno = syscall.RawSyscall(syscall.SYS_PIPE2, uintptr(unsafe.Pointer(&pipe)), syscall.O_CLOEXEC, 0); errno != 0 {
		return 0, errno
	}
	errno = c.setAside(&pipe[1])
	for i := 0; i < len(c.files) && errno == 0; i++ {
		errno = c.setAside(&c.files[i])
	}
	if setOOMScore(jobOOMScore); errno == 0 {
		pid, errno = c.fork(uintptr(pipe[1]))
	}
	program.Close(uintptr(pipe[1]))
	var told [1]byte
	if errno == 0 && len(program.Read(syscall.SYS_READ, uintptr(pipe[0]), told[:])) > 0 {
		wait(pid, 0)
		errno = syscall.Errno(told[0])
	}
	program.Close(uintptr(pipe[0]))
	if setOOMScore(oomScore.usual); errno != 0 {
		return 0, errno
	}
	return pid, 0
}

// setAside moves a descriptor to a number that the program does not get, so that
// none is overwritten before its turn.
func (c *command) setAside(fd *int32) syscall.Errno {
	for slices.Contains(c.numbers[:len(c.files)], *fd) {
		moved, errno := call(syscall.SYS_FCNTL, uintptr(*fd), syscall.F_DUPFD_CLOEXEC, uintptr(*fd))
		if errno != 0 {
			return errno
		}
		program.Close(uintptr(*fd))
		*fd = int32(moved)
	}
	return 0
}

// fork and all that its child calls are nosplit, since the child has none of a
// hosting runtime's threads to turn to. A deeper chain would not link for a debugger.
//
//go:nosplit
//go:norace
func (c *command) fork(pipe uintptr) (int, syscall.Errno) {
	pid, errno := call(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0)
	if pid == 0 {
		if errno = c.lead(); errno == 0 {
			errno = c.become()
		}
		told := byte(errno)
		_, _, _ = syscall.RawSyscall(syscall.SYS_WRITE, pipe, uintptr(unsafe.Pointer(&told)), 1)
		try(syscall.SYS_EXIT_GROUP, 127, 0, 0)
	}
	return int(pid), errno
}

//go:nosplit
//go:norace
func (c *command) become() (errno syscall.Errno) {
	for i := 0; i < len(c.files) && errno == 0; i++ {
		_, errno = call(syscall.SYS_DUP3, uintptr(c.files[i]), uintptr(c.numbers[i]), 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall(syscall.SYS_EXECVE,
			uintptr(unsafe.Pointer(c.file)), uintptr(unsafe.Pointer(&c.argv[0])), uintptr(unsafe.Pointer(&c.env[0])))
	}
	return errno
}

// lead makes the process the leader of a group, with the terminal if it has one.
//
//go:nosplit
//go:norace
func (c *command) lead() (errno syscall.Errno) {
	stdin := uintptr(c.files[0])
	if c.terminal == OwnSession {
		if _, errno = call(syscall.SYS_SETSID, 0, 0, 0); errno == 0 {
			_, errno = call(syscall.SYS_IOCTL, stdin, syscall.TIOCSCTTY, 0)
		}
		return errno
	}
	if _, errno = call(syscall.SYS_SETPGID, 0, 0, 0); errno == 0 && c.terminal == InitSession {
		pid, _ := call(syscall.SYS_GETPID, 0, 0, 0)
		group := int32(pid)
		changeMask(block, syscall.SIGTTOU) // or the call would stop us, who are not yet in the foreground
		_, _, errno = syscall.RawSyscall(syscall.SYS_IOCTL, stdin, syscall.TIOCSPGRP, uintptr(unsafe.Pointer(&group)))
		changeMask(unblock, syscall.SIGTTOU)
	}
	return errno
}
