package public

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"sylph-sbx/internal/filelock"
)

// A manifest names the latest copy. Its file has that name, the sum of the stamps,
// and the paths that they are of, with a NUL between each two.
type manifest struct {
	path     string
	dir, sum string // empty if there is no such file
	watched  []byte
}

func readManifest(path string) manifest {
	content, _ := os.ReadFile(path)
	fields := bytes.SplitN(content, []byte{0}, 3)
	if len(fields) < 3 {
		return manifest{path: path}
	}
	return manifest{path, filepath.Join(path, "..", string(fields[0])), string(fields[1]), fields[2]}
}

// current opens the copy, if nothing has changed.
func (m manifest) current() (*os.File, error) {
	if m.sum != strconv.FormatUint(sumStamps(strings.Split(string(m.watched), "\x00")), 16) {
		return nil, fs.ErrNotExist
	}
	use, err := filelock.Try(m.dir, filelock.Shared, 0)
	if err == nil {
		if _, err = os.Lstat(m.dir); err != nil { // it was removed before we had the lock
			use.Close()
		}
	}
	return use, err
}

// sumStamps shares the work among the CPUs, since every start waits for it.
func sumStamps(paths []string) uint64 {
	const perThread = 256
	var sum atomic.Uint64
	var threads sync.WaitGroup
	for part := range slices.Chunk(paths, perThread) {
		threads.Go(func() {
			for _, path := range part {
				sum.Add(stampOf(path))
			}
		})
	}
	threads.Wait()
	return sum.Load()
}

func stampOf(path string) uint64 {
	var file syscall.Stat_t
	_ = syscall.Stat(path, &file) // absent counts as zero
	return stamp(&file)
}
