package program

import (
	"slices"
	"syscall"
	"unsafe"
)

// Children calls visit with each child of a process of the caller's namespace.
// It finds none for a process that has ended meanwhile.
func Children(pid int, visit func(child int)) {
	var digits [20]byte
	start := len(digits)
	for ; pid > 0; pid /= 10 {
		start--
		digits[start] = '0' + byte(pid%10)
	}
	process := text(digits[start:])

	var file File
	var buffer [4096]byte
	file.Set("/proc/", process, "/task")
	tasks, errno := Open(file.Pointer(), syscall.O_DIRECTORY)
	if errno != 0 {
		return
	}
	for entries := Read(syscall.SYS_GETDENTS64, tasks, buffer[:]); len(entries) > 0; {
		const nameAt, lengthAt = unsafe.Offsetof(syscall.Dirent{}.Name), unsafe.Offsetof(syscall.Dirent{}.Reclen)
		if name := entries[nameAt:]; name[0] != '.' {
			file.Set("/proc/", process, "/task/", text(name[:slices.Index(name, 0)]), "/children")
			file.eachNumber(visit)
		}
		if entries = entries[*(*uint16)(unsafe.Pointer(&entries[lengthAt])):]; len(entries) == 0 {
			entries = Read(syscall.SYS_GETDENTS64, tasks, buffer[:])
		}
	}
	Close(tasks)
}

// eachNumber reads a file in which each number ends in a space.
func (f *File) eachNumber(visit func(int)) {
	fd, errno := Open(f.Pointer(), syscall.O_RDONLY)
	if errno != 0 {
		return
	}
	var buffer [4096]byte
	number := 0
	for data := Read(syscall.SYS_READ, fd, buffer[:]); len(data) > 0; data = Read(syscall.SYS_READ, fd, buffer[:]) {
		for _, c := range data {
			if c != ' ' {
				number = number*10 + int(c-'0')
				continue
			}
			visit(number)
			number = 0
		}
	}
	Close(fd)
}

func text(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }
