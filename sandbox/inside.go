package sandbox

import (
	"os"
	"syscall"

	"sylph-sbx/internal/pid1"
)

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
