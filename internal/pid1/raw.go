package pid1

import (
	"syscall"
	"unsafe"
)

// call is for a system call that takes no pointer. With one, use package syscall
// itself: the compiler keeps the memory in place only for that.
//
//go:nosplit
//go:norace
func call(trap, a, b, c uintptr) (uintptr, syscall.Errno) {
	result, _, errno := syscall.RawSyscall6(trap, a, b, c, 0, 0, 0)
	return result, errno
}

// try is call where a failure changes nothing, such as a signal to a process that has ended.
//
//go:nosplit
//go:norace
func try(trap, a, b, c uintptr) { _, _ = call(trap, a, b, c) }

// mapped returns zeroed memory that stays in place, or nil. Only what is used counts.
func mapped[T any](count int) []T {
	var one T
	address, _, errno := syscall.RawSyscall6(syscall.SYS_MMAP, 0, uintptr(count)*unsafe.Sizeof(one),
		syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANONYMOUS|syscall.MAP_NORESERVE, 0, 0)
	if errno != 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, address)), count)
}

func unmap[T any](memory []T) {
	if len(memory) > 0 {
		_, _, _ = syscall.RawSyscall(syscall.SYS_MUNMAP, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory))*unsafe.Sizeof(memory[0]), 0)
	}
}

// word is the text from start up to its NUL.
func word(start *byte) string {
	length := 0
	for start != nil && *(*byte)(unsafe.Add(unsafe.Pointer(start), length)) != 0 {
		length++
	}
	return unsafe.String(start, length)
}

// number reads the digits that our supervisor wrote.
func number(digits string) (n uintptr) {
	for i := range len(digits) {
		n = n*10 + uintptr(digits[i]-'0')
	}
	return n
}
