package sandbox

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"sylph-sbx/internal/pid1"
)

// Listen makes a listening socket inside the sandbox, for the caller to accept
// on: "unix" at a path, or "tcp" at 127.0.0.1:PORT.
func (s *Sandbox) Listen(network, address string) (net.Listener, error) {
	request := pid1.Message{Header: pid1.Header{Op: pid1.Listen}}
	if network == "unix" {
		request.Words = []string{address}
	} else if port, err := strconv.ParseUint(strings.TrimPrefix(address, "127.0.0.1:"), 10, 16); err == nil && network == "tcp" {
		request.A = int64(port)
	} else {
		return nil, fmt.Errorf("cannot listen on %s %s in a sandbox", network, address)
	}
	file, err := s.askFile(request, address)
	if err != nil {
		return nil, fmt.Errorf("listen %s %s: %w", network, address, err)
	}
	defer file.Close()
	return net.FileListener(file)
}

// Dial connects to a TCP port on the sandbox's loopback.
func (s *Sandbox) Dial(port uint16) (net.Conn, error) {
	file, err := s.askFile(pid1.Message{Header: pid1.Header{Op: pid1.Dial, A: int64(port)}}, "loopback")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

// Open opens a path for reading, as the sandbox sees it.
func (s *Sandbox) Open(path string) (*os.File, error) {
	return s.askFile(pid1.Message{Header: pid1.Header{Op: pid1.Open}, Words: []string{path}}, path)
}

func (s *Sandbox) askFile(request pid1.Message, name string) (*os.File, error) {
	fds, err := s.ask(request)
	if err != nil {
		return nil, err
	}
	if len(fds) != 1 { // the kernel drops what does not fit under our limit
		return nil, os.NewSyscallError("recvmsg", syscall.EMFILE)
	}
	return os.NewFile(uintptr(fds[0]), name), nil
}
