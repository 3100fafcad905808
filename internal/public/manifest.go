package public

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"sylph-sbx/internal/filelock"
)

// A manifest names the latest copy. Its file has that name, the sum of the stamps,
// and the paths that they are of, with a NUL between each two.
type manifest struct {
	dir, sum string // empty if there is no such file
	watched  []byte
}

func readManifest(path string) manifest {
	content, _ := os.ReadFile(path)
	fields := bytes.SplitN(content, []byte{0}, 3)
	if len(fields) < 3 {
		return manifest{}
	}
	return manifest{filepath.Join(path, "..", string(fields[0])), string(fields[1]), fields[2]}
}

// open returns the copy, or nil if it is gone.
func (m manifest) open() *os.File {
	use, _ := filelock.Try(m.dir, filelock.Shared, 0)
	return use
}

func (m manifest) isCurrent() bool {
	var sum uint64
	for path := range bytes.SplitSeq(m.watched, []byte{0}) {
		sum += stampOf(string(path))
	}
	return m.sum == strconv.FormatUint(sum, 16)
}

func stampOf(path string) uint64 {
	var file syscall.Stat_t
	_ = syscall.Stat(path, &file) // absent counts as zero
	return stamp(&file)
}
