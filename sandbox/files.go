package sandbox

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// fileSet collects files, and the first error in opening them.
type fileSet struct {
	files []*os.File
	err   error
}

func (s *fileSet) add(file *os.File, err error) *os.File {
	s.files, s.err = append(s.files, file), cmp.Or(s.err, err)
	return file
}

func (s *fileSet) close() {
	for _, file := range s.files {
		file.Close()
	}
}

func pipe(readers, writers *fileSet) (r, w *os.File) {
	r, w, err := os.Pipe()
	return readers.add(r, err), writers.add(w, err)
}

func memoryFile(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("sylph-sbx", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "memfd")
	_, err = file.WriteAt(data, 0)
	return file, err
}
