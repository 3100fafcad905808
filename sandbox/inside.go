package sandbox

import (
	"fmt"
	"os"
	"syscall"

	"sylph-sbx/internal/pid1"
)

// Open opens a path for reading, as the sandbox sees it.
func (s *Sandbox) Open(path string) (*os.File, error) {
	return s.askFile(message{Header: pid1.Header{Op: pid1.Open}, words: []string{path}}, path)
}

// Root returns a path that leads the caller to the sandbox's root, until Close.
// An absolute link below it leads back to the host: use it through os.Root.
func (s *Sandbox) Root() string { return fmt.Sprint("/proc/self/fd/", s.root.Fd()) }

func (s *Sandbox) askFile(request message, name string) (*os.File, error) {
	fds, err := s.ask(request)
	if err != nil {
		return nil, err
	}
	return onlyFile(fds, name)
}

func onlyFile(fds []int, name string) (*os.File, error) {
	if len(fds) != 1 { // the kernel drops what does not fit under our limit
		return nil, os.NewSyscallError("recvmsg", syscall.EMFILE)
	}
	return os.NewFile(uintptr(fds[0]), name), nil
}
