package sandbox

import (
	"net"
	"os"
	"strconv"
	"syscall"
)

// Listen makes a listening socket inside the sandbox, for the caller to accept
// on. The network is "tcp" or "unix".
func (s *Sandbox) Listen(network, address string) (net.Listener, error) {
	file, err := s.askFile(opListen, network, address)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileListener(file)
}

// Dial connects to a TCP port on the sandbox's loopback.
func (s *Sandbox) Dial(port uint16) (net.Conn, error) {
	file, err := s.askFile(opDial, strconv.Itoa(int(port)))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

// Open opens a path for reading, as the sandbox sees it.
func (s *Sandbox) Open(path string) (*os.File, error) { return s.askFile(opOpen, path) }

func (s *Sandbox) askFile(request op, words ...string) (*os.File, error) {
	fds, err := s.ask(message{header: header{Op: request}, words: words})
	if err != nil {
		return nil, err
	}
	if len(fds) != 1 { // the kernel drops what does not fit under our limit
		return nil, os.NewSyscallError("recvmsg", syscall.EMFILE)
	}
	return os.NewFile(uintptr(fds[0]), words[len(words)-1]), nil
}
