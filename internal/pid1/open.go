package pid1

import (
	"errors"
	"syscall"
	"unsafe"
)

const (
	tiocgptpeer = 0x5441
	streamType  = syscall.SOCK_STREAM | syscall.SOCK_CLOEXEC
	// dialMicroseconds keeps a server with a full backlog from holding up other requests.
	dialMicroseconds = 250_000
)

var loopback4, loopback6 = [4]byte{127, 0, 0, 1}, [16]byte{15: 1}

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

func listen(port int, path []string) ([]int, error) {
	family, address := syscall.AF_INET, syscall.Sockaddr(&syscall.SockaddrInet4{Addr: loopback4, Port: port})
	if len(path) > 0 {
		family, address = syscall.AF_UNIX, &syscall.SockaddrUnix{Name: path[0]}
	}
	fd, err := syscall.Socket(family, streamType, 0)
	if err != nil {
		return nil, during("socket", err)
	}
	if err := syscall.Bind(fd, address); err != nil {
		return []int{fd}, during("bind", err)
	}
	return []int{fd}, during("listen", syscall.Listen(fd, -1)) // as long a backlog as is allowed
}

// dial tries both loopbacks, since a server on "localhost" may take either.
func dial(port int) ([]int, error) {
	fd, err := connect(syscall.AF_INET, &syscall.SockaddrInet4{Addr: loopback4, Port: port})
	if err == nil {
		return []int{fd}, nil
	}
	if fd, second := connect(syscall.AF_INET6, &syscall.SockaddrInet6{Addr: loopback6, Port: port}); second == nil {
		return []int{fd}, nil
	}
	return nil, during("connect", err)
}

func connect(family int, address syscall.Sockaddr) (int, error) {
	fd, err := syscall.Socket(family, streamType, 0)
	if err != nil {
		return 0, err
	}
	err = syscall.SetsockoptTimeval(fd, syscall.SOL_SOCKET, syscall.SO_SNDTIMEO, &syscall.Timeval{Usec: dialMicroseconds})
	if err == nil {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			err = syscall.Connect(fd, address)
		}
	}
	if err != nil {
		_ = syscall.Close(fd)
	}
	return fd, err
}

func open(path string) ([]int, error) {
	// Not blocking, since the job may have put a FIFO there.
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, during("cannot open "+path+" in the sandbox", err)
	}
	return []int{fd}, nil
}
