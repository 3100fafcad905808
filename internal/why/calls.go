package why

import "golang.org/x/sys/unix"

// A use is what a call does with a path.
type use uint8

const (
	look    use = iota // at whether it is there
	read               // it, or list it
	run                // it
	write              // to it, and make it if need be
	rename             // it, remove it or make it: a write to its folder
	mkdir              // that, unless it is there
	connect            // to it; the argument is a socket's address
	open               // read or write, by the flags in the next argument
)

// An operand is a path among a call's arguments.
type operand struct {
	use      use
	arg      int
	relative bool // to the descriptor in the argument before
}

// calls lists those that every architecture has.
func calls() map[uint32][]operand {
	all := map[uint32][]operand{
		unix.SYS_OPENAT:     {{open, 1, true}},
		unix.SYS_OPENAT2:    {{read, 1, true}},
		unix.SYS_NEWFSTATAT: {{look, 1, true}},
		unix.SYS_STATX:      {{look, 1, true}},
		unix.SYS_FACCESSAT:  {{look, 1, true}},
		unix.SYS_FACCESSAT2: {{look, 1, true}},
		unix.SYS_READLINKAT: {{look, 1, true}},
		unix.SYS_CHDIR:      {{read, 0, false}},
		unix.SYS_EXECVE:     {{run, 0, false}},
		unix.SYS_EXECVEAT:   {{run, 1, true}},
		unix.SYS_TRUNCATE:   {{write, 0, false}},
		unix.SYS_FCHMODAT:   {{write, 1, true}},
		unix.SYS_MKDIRAT:    {{mkdir, 1, true}},
		unix.SYS_UNLINKAT:   {{rename, 1, true}},
		unix.SYS_SYMLINKAT:  {{rename, 2, true}},
		unix.SYS_LINKAT:     {{look, 1, true}, {rename, 3, true}},
		unix.SYS_RENAMEAT:   {{rename, 1, true}, {rename, 3, true}},
		unix.SYS_RENAMEAT2:  {{rename, 1, true}, {rename, 3, true}},
		unix.SYS_CONNECT:    {{connect, 1, false}},
	}
	addOlderCalls(all)
	return all
}

// callName names the refused calls that programs are known to try.
func callName(number uint32) string {
	return map[uint32]string{
		unix.SYS_PTRACE: "ptrace", unix.SYS_PROCESS_VM_READV: "process_vm_readv", unix.SYS_PROCESS_VM_WRITEV: "process_vm_writev",
		unix.SYS_KCMP: "kcmp", unix.SYS_PERSONALITY: "personality", unix.SYS_CLONE: "clone", unix.SYS_UNSHARE: "unshare",
		unix.SYS_SETNS: "setns", unix.SYS_MOUNT: "mount", unix.SYS_UMOUNT2: "umount", unix.SYS_CHROOT: "chroot",
		unix.SYS_PIVOT_ROOT: "pivot_root", unix.SYS_KEYCTL: "keyctl", unix.SYS_SYSLOG: "syslog", unix.SYS_IOCTL: "ioctl",
		unix.SYS_BPF: "bpf", unix.SYS_PERF_EVENT_OPEN: "perf_event_open", unix.SYS_USERFAULTFD: "userfaultfd",
		unix.SYS_IO_URING_SETUP: "io_uring_setup",
	}[number]
}
