package sandbox

import (
	"net"
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// dialTimeout keeps a server with a full backlog from holding up other requests.
const dialTimeout = 250 * time.Millisecond

// openTerminal uses the sandbox's own /dev/pts, so that the job can name its terminal.
func openTerminal() ([]int, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer master.Close()
	defer slave.Close()
	if err := unix.SetNonblock(int(slave.Fd()), false); err != nil {
		return nil, err
	}
	return duplicate(master, slave)
}

func listenInside(network, address string) ([]int, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if named, ok := listener.(*net.UnixListener); ok {
		named.SetUnlinkOnClose(false)
	}
	return duplicate(listener.(syscall.Conn))
}

// dialInside tries both loopbacks, since a server on "localhost" may take either.
func dialInside(port string) ([]int, error) {
	conn, err := net.DialTimeout("tcp", "127.0.0.1:"+port, dialTimeout)
	if err != nil {
		var second error
		if conn, second = net.DialTimeout("tcp", "[::1]:"+port, dialTimeout); second != nil {
			return nil, err
		}
	}
	defer conn.Close()
	return duplicate(conn.(syscall.Conn))
}

func openInside(path string) ([]int, error) {
	// Not blocking, since the job may have put a FIFO there.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return []int{fd}, nil
}

// duplicate returns descriptors that outlive the files.
func duplicate(files ...syscall.Conn) ([]int, error) {
	var fds []int
	for _, file := range files {
		raw, err := file.SyscallConn()
		if err != nil {
			return nil, err
		}
		var copied int
		_ = raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
		if err != nil {
			return nil, err
		}
		fds = append(fds, copied)
	}
	return fds, nil
}
