// Package program finds a command as a shell would, and the children of a process.
// It serves package pid1, and so allocates nothing.
package program

import (
	"slices"
	"syscall"
	"unsafe"
)

// Shell runs a script that has no #! line.
const Shell = "/bin/sh"

// A File is a path as system calls take it, with a NUL after it.
type File struct {
	bytes  [syscall.PathMax + 1]byte
	length int
}

// Set makes f the parts, end to end. One that is cut short is too long for the kernel.
func (f *File) Set(parts ...string) {
	f.length = 0
	for _, part := range parts {
		f.length += copy(f.bytes[f.length:syscall.PathMax], part)
	}
	f.bytes[f.length] = 0
}

// String is valid until the next Set.
func (f *File) String() string { return unsafe.String(f.Pointer(), f.length) }

// Pointer is for a system call.
func (f *File) Pointer() *byte { return &f.bytes[0] }

const currentFolder = ^uintptr(99) // AT_FDCWD

// Open opens a path, given with its NUL, that no program is to inherit.
func Open(path *byte, flags uintptr) (fd uintptr, errno syscall.Errno) {
	fd, _, errno = syscall.RawSyscall(syscall.SYS_OPENAT, currentFolder, uintptr(unsafe.Pointer(path)), flags|syscall.O_CLOEXEC)
	return fd, errno
}

// Close closes a descriptor.
func Close(fd uintptr) { _, _, _ = syscall.RawSyscall(syscall.SYS_CLOSE, fd, 0, 0) }

// Read returns the part of buffer that a call such as SYS_READ has filled.
func Read(call, fd uintptr, buffer []byte) []byte {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)))
	if errno != 0 {
		return nil
	}
	return buffer[:n]
}

func (f *File) access(mode uintptr) syscall.Errno {
	_, _, errno := syscall.RawSyscall(syscall.SYS_FACCESSAT, currentFolder, uintptr(unsafe.Pointer(f.Pointer())), mode)
	return errno
}

// Find sets f to the program called name, by a value of PATH.
func (f *File) Find(name, path string) syscall.Errno {
	if f.Set(name); slices.Contains(f.bytes[:f.length], '/') {
		return 0
	}
	const exists, executable = 0, 1
	failure := syscall.ENOENT
	for start, end := 0, 0; start <= len(path); start = end + 1 {
		for end = start; end < len(path) && path[end] != ':'; {
			end++
		}
		dir := path[start:end]
		if dir == "" {
			dir = "."
		}
		// With a slash after it, only what is there and is no folder gives ENOTDIR.
		if f.Set(dir, "/", name, "/"); f.access(exists) != syscall.ENOTDIR {
			continue
		}
		f.Set(dir, "/", name)
		if errno := f.access(executable); errno == 0 {
			return 0
		} else if errno == syscall.EACCES {
			failure = errno
		}
	}
	return failure
}

// IsText tells a script from a binary for another machine.
func (f *File) IsText() bool {
	fd, errno := Open(f.Pointer(), syscall.O_RDONLY)
	if errno != 0 {
		return false
	}
	var start [80]byte
	isText := !slices.Contains(Read(syscall.SYS_READ, fd, start[:]), 0)
	Close(fd)
	return isText
}
