package pid1

import (
	"syscall"
	"unsafe"
)

const tiocgptpeer = 0x5441

// openTerminal uses the sandbox's own /dev/pts, so that the job can name its terminal.
func openTerminal() ([]int, error) {
	const flags = syscall.O_RDWR | syscall.O_NOCTTY | syscall.O_CLOEXEC
	master, err := syscall.Open("/dev/ptmx", flags|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, during("cannot open a pty", err)
	}
	var locked int32
	_, _, _ = syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(master), syscall.TIOCSPTLCK, uintptr(unsafe.Pointer(&locked)))
	slave, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(master), tiocgptpeer, flags)
	if errno != 0 {
		return []int{master}, during("cannot open a pty", errno)
	}
	return []int{master, int(slave)}, nil
}

func socket(family, kind int) ([]int, error) {
	fd, err := syscall.Socket(family, kind|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, during("socket", err)
	}
	return []int{fd}, nil
}

// listen binds here, since a path is one of the sandbox.
func listen(path string) ([]int, error) {
	fds, err := socket(syscall.AF_UNIX, syscall.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	if err := syscall.Bind(fds[0], &syscall.SockaddrUnix{Name: path}); err != nil {
		return fds, during("bind", err)
	}
	return fds, during("listen", syscall.Listen(fds[0], -1)) // as long a backlog as is allowed
}

func open(path string) ([]int, error) {
	// Not blocking, since the job may have put a FIFO there.
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, during("cannot open "+path+" in the sandbox", err)
	}
	return []int{fd}, nil
}
