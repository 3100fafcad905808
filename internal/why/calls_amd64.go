package why

import (
	"maps"

	"golang.org/x/sys/unix"
)

const nativeArch = unix.AUDIT_ARCH_X86_64

func addOlderCalls(all map[uint32][]operand) {
	maps.Copy(all, map[uint32][]operand{
		unix.SYS_OPEN:     {{open, 0, false}},
		unix.SYS_CREAT:    {{write, 0, false}},
		unix.SYS_STAT:     {{look, 0, false}},
		unix.SYS_LSTAT:    {{look, 0, false}},
		unix.SYS_ACCESS:   {{look, 0, false}},
		unix.SYS_READLINK: {{look, 0, false}},
		unix.SYS_CHMOD:    {{write, 0, false}},
		unix.SYS_MKDIR:    {{mkdir, 0, false}},
		unix.SYS_RMDIR:    {{rename, 0, false}},
		unix.SYS_UNLINK:   {{rename, 0, false}},
		unix.SYS_SYMLINK:  {{rename, 1, false}},
		unix.SYS_LINK:     {{look, 0, false}, {rename, 1, false}},
		unix.SYS_RENAME:   {{rename, 0, false}, {rename, 1, false}},
	})
}
