package sandbox

import (
	"errors"
	"os"

	"sylph-sbx/internal/pid1"
	"sylph-sbx/internal/seccomp"
)

// Watch returns a seccomp listener that must answer, from now on, the system calls
// of these numbers, and those that are refused: with EPERM. It takes Syscalls.Watched,
// and must precede the first program.
func (s *Sandbox) Watch(numbers []uint32) (*os.File, error) {
	if !s.syscalls.Watched {
		return nil, errors.New("the sandbox was not started to be watched")
	}
	filter, err := memoryFile(seccomp.Watcher(seccomp.Options(s.syscalls), numbers))
	if err != nil {
		return nil, err
	}
	defer filter.Close()
	return s.askFile(message{Header: pid1.Header{Op: pid1.Watch}, files: []int{int(filter.Fd())}}, "listener")
}
