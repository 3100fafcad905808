package scope

import (
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// Writes is what tells where a Tree writes. The kernel keeps no count for each file system.
type Writes struct {
	Stored int64            // bytes sent to any disk so far
	Passed int64            // bytes passed to write, for a tmpfs or a pipe too
	Open   map[FileID]int64 // the space taken by each file that is open for writing
}

// FileID names a file by its device and inode.
type FileID struct{ Device, Inode uint64 }

// Writes looks at every descriptor of the last Sample's processes, so it is slow.
func (t *Tree) Writes() Writes {
	w := Writes{Open: map[FileID]int64{}}
	for pid := range t.last {
		// A parent's figures include those of the children that it has reaped.
		io := t.proc.read(pid, "io")
		w.Stored += field(io, "write_bytes:")
		w.Passed += field(io, "wchar:")
		for _, fd := range t.proc.ids(strconv.Itoa(pid) + "/fd") {
			var link, file unix.Stat_t
			path := fmt.Sprintf("%d/fd/%d", pid, fd)
			// The link's own mode is that of the open file.
			if unix.Fstatat(int(t.proc), path, &link, unix.AT_SYMLINK_NOFOLLOW) == nil && link.Mode&unix.S_IWUSR != 0 &&
				unix.Fstatat(int(t.proc), path, &file, 0) == nil && file.Mode&unix.S_IFMT == unix.S_IFREG {
				w.Open[FileID{file.Dev, file.Ino}] = file.Blocks * 512
			}
		}
	}
	return w
}
