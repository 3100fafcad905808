package pid1

import (
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
)

const tiocgptpeer = 0x5441

// openTerminal uses the sandbox's own /dev/pts, so that the job can name its terminal.
func openTerminal() outcome {
	const step, flags = "cannot open a pty", syscall.O_RDWR | syscall.O_NOCTTY | syscall.O_CLOEXEC
	master, errno := program.Open(unsafe.StringData("/dev/ptmx\x00"), flags|syscall.O_NONBLOCK)
	ends := opened(step, master, errno)
	if errno != 0 {
		return ends
	}
	var locked int32
	_, _, _ = syscall.RawSyscall(syscall.SYS_IOCTL, master, syscall.TIOCSPTLCK, uintptr(unsafe.Pointer(&locked)))
	slave, errno := call(syscall.SYS_IOCTL, master, tiocgptpeer, flags)
	if ends.failure = (failure{step, errno}); errno == 0 {
		ends.files[1], ends.count = int32(slave), 2
	}
	return ends
}

func socket(family, kind uintptr) outcome {
	fd, errno := call(syscall.SYS_SOCKET, family, kind|syscall.SOCK_CLOEXEC, 0)
	return opened("socket", fd, errno)
}

// listen binds here, since a path is one of the sandbox.
func listen(path *byte) outcome {
	address := struct {
		family uint16
		path   [108]byte
	}{family: syscall.AF_UNIX}
	if copy(address.path[:], word(path)) == len(address.path) {
		return outcome{failure: failure{"bind", syscall.ENAMETOOLONG}}
	}
	made := socket(syscall.AF_UNIX, syscall.SOCK_STREAM)
	if made.errno != 0 {
		return made
	}
	fd := uintptr(made.files[0])
	_, _, errno := syscall.RawSyscall(syscall.SYS_BIND, fd, uintptr(unsafe.Pointer(&address)), unsafe.Sizeof(address))
	if made.failure = (failure{"bind", errno}); errno == 0 {
		_, errno = call(syscall.SYS_LISTEN, fd, ^uintptr(0), 0) // as long a backlog as is allowed
		made.failure = failure{"listen", errno}
	}
	return made
}

func open(path *byte) outcome {
	// Not blocking, since the job may have put a FIFO there.
	fd, errno := program.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY)
	return opened("cannot open %s in the sandbox", fd, errno)
}
