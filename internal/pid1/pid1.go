// Package pid1 is a sandbox's init. Any program that imports it becomes that init
// when it is started as PID 1 with Marker.
//
// The init is one thread and needs no Go runtime: nothing here allocates, and every
// system call is raw. A binary that is linked with -E sylph-sbx/internal/pid1.entry
// therefore runs it in place of the runtime's start. Any other runs the same code
// when this package is initialized. A test lists all that the code may call.
package pid1

import (
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
)

// hosted says that Go's runtime is running beside us.
var hosted bool

// This runs on the main thread, which starts every program: Landlock binds only that one.
func init() {
	if value, asked := syscall.Getenv(Marker[:len(Marker)-1]); asked && isForUs(value) {
		hosted = true
		_ = syscall.Exec("", nil, nil) // it fails, once it has put back the limit on open files that Go raised
		shedHandlers()
		run(value)
	}
}

// early is what entry calls, with the first variable or nil. It returns unless we are an init.
//
//nolint:unused // the assembler names it
var early = func(variable *byte) {
	if first := word(variable); len(first) >= len(Marker) && first[:len(Marker)] == Marker && isForUs(first[len(Marker):]) {
		run(first[len(Marker):])
	}
}

func entry() //nolint:unused // the linker's flag names it

func isForUs(value string) bool { return value == Bare || isPID1() }

func isPID1() bool { return ownPID() == 1 }

func ownPID() int {
	pid, _ := call(syscall.SYS_GETPID, 0, 0, 0)
	return int(pid)
}

func run(value string) {
	openOOMScore()
	failed := watchChildren()
	if failed.errno == 0 && value == Bare {
		failed = becomeSubreaper()
	} else if failed.errno == 0 {
		failed = harden(uint64(number(value)))
	}
	hello := outcome{failure: failed}
	if failed.errno == 0 {
		hello = open(unsafe.StringData("/\x00"))
	}
	if reply(hello); hello.errno == 0 {
		serve()
		end()
	}
	try(syscall.SYS_EXIT_GROUP, 0, 0, 0)
}

// serve answers requests until the supervisor closes its end or dies.
func serve() {
	for {
		isAsked, childChanged := await()
		if childChanged {
			reap()
		}
		if !isAsked {
			continue
		}
		var r request
		if !r.receive() {
			return
		}
		answer := r.answer()
		r.close()
		reply(answer)
	}
}

// await sleeps until there is a request, or news of a child.
func await() (isAsked, childChanged bool) {
	const pollIn = 1
	fds := [...]struct {
		fd              int32
		events, revents int16
	}{{fd: WireFD, events: pollIn}, {fd: int32(wakeFD), events: pollIn}}
	if hosted { // or the runtime would keep waking us, to preempt
		_, _, _ = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&fds)), uintptr(len(fds)), 0, 0, 0, 0)
	} else {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&fds)), uintptr(len(fds)), 0, 0, 0, 0)
	}
	return fds[0].revents != 0, fds[1].revents != 0
}

func (r *request) answer() outcome {
	switch r.Op {
	case Exec:
		return outcome{failure: r.exec()}
	case Signal:
		signal(r.ID, syscall.Signal(r.A), r.B == 1)
		return outcome{}
	case Dismiss:
		dismiss()
		return outcome{}
	case Watch:
		return watch(uintptr(r.files[0]))
	case Terminal:
		return openTerminal()
	case Listen:
		return listen(r.words[0])
	case Socket:
		return socket(uintptr(r.A), uintptr(r.B))
	case Open:
		return open(r.words[0])
	}
	return outcome{failure: failure{"an unknown request", syscall.ENOSYS}}
}

// A failure is a step and its errno, which is 0 if all went well.
type failure struct {
	step  string
	errno syscall.Errno
}

// An outcome is what a reply holds.
type outcome struct {
	failure
	count int
	files [2]int32
}

// opened is the outcome of a step that gives one descriptor.
func opened(step string, fd uintptr, errno syscall.Errno) outcome {
	if errno != 0 {
		return outcome{failure: failure{step, errno}}
	}
	return outcome{count: 1, files: [2]int32{int32(fd)}}
}

func (o outcome) close() {
	for _, fd := range o.files[:o.count] {
		program.Close(uintptr(fd))
	}
}
