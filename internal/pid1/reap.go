package pid1

import (
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
)

// A child is a program that the supervisor started, under its ID.
type child struct {
	pid int // 0 in a free place
	id  int64
}

var children [256]child

func childWith(pid int) *child {
	for i := range children {
		if children[i].pid == pid {
			return &children[i]
		}
	}
	return nil
}

func kill(pid int, signal syscall.Signal) (reached bool) {
	_, errno := call(syscall.SYS_KILL, uintptr(pid), uintptr(signal), 0)
	return errno == 0
}

func signal(id int64, signal syscall.Signal, group bool) {
	for _, c := range &children {
		if c.pid == 0 || c.id != id {
			continue
		}
		// A program may leave the group that it was started in.
		if own, _ := call(syscall.SYS_GETPGID, uintptr(c.pid), 0, 0); !group || int(own) != c.pid {
			kill(c.pid, signal)
		}
		if group {
			kill(-c.pid, signal)
		}
	}
}

// signalAll reports whether the signal reached any of the job's processes.
func signalAll(signal syscall.Signal) (reached bool) {
	if isPID1() {
		return kill(-1, signal)
	}
	// All are found first, since the children of one that ends move elsewhere.
	found, count := descendants, 1
	found[0] = int32(ownPID())
	for i := 0; i < count; i++ {
		program.Children(int(found[i]), func(pid int) {
			if count < len(found) {
				found[count], count = int32(pid), count+1
			}
		})
	}
	for _, pid := range found[1:count] {
		reached = kill(int(pid), signal) || reached
	}
	return reached
}

func anyLive() bool { return signalAll(0) }

// anyChild is for wait.
const anyChild = -1

// wait returns 0 if no child has news, and -1 if there is none.
func wait(pid int, options uintptr) (child int, status syscall.WaitStatus) {
	result, _, _ := syscall.RawSyscall6(syscall.SYS_WAIT4, uintptr(pid), uintptr(unsafe.Pointer(&status)), options|syscall.WALL, 0, 0, 0)
	return int(result), status
}

// reap collects children, orphans too, and reports on those that have an ID. It
// returns after a few, so that no stream of orphans keeps us from the supervisor.
func reap() {
	clearWake()
	for range 100 {
		pid, status := wait(anyChild, syscall.WNOHANG|syscall.WUNTRACED)
		if pid <= 0 {
			return
		}
		if c := childWith(pid); c != nil {
			c.report(status)
		}
	}
	kill(ownPID(), syscall.SIGCHLD)
}

func (c *child) report(status syscall.WaitStatus) {
	report := Header{Op: Status, ID: c.id, A: int64(status)}
	if anyLive() {
		report.B = 1
	} else {
		tellUsed() // the supervisor then need not wait for our end
	}
	if send(report, nil); !status.Stopped() {
		*c = child{}
	}
}

// dismiss gives processes half a second to clean up, such as a git its lock files.
func dismiss() {
	signalAll(syscall.SIGTERM)
	signalAll(syscall.SIGCONT)
	for tries := 0; tries < 250 && anyLive(); tries++ {
		for rest := (syscall.Timespec{Nsec: 2e6}); ; {
			if _, _, errno := syscall.RawSyscall(syscall.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&rest)), uintptr(unsafe.Pointer(&rest)), 0); errno != syscall.EINTR {
				break
			}
		}
		reap()
	}
}

// end kills what is left. The kernel would at our exit, but the supervisor is
// to know that it is done, and what it used, without waiting for the unmounting.
func end() {
	// With no namespace, a process may fork before its signal arrives.
	for signalAll(syscall.SIGKILL) {
		pid, _ := wait(anyChild, 0)
		for pid > 0 {
			pid, _ = wait(anyChild, syscall.WNOHANG)
		}
		if pid < 0 {
			break
		}
	}
	tellUsed()
	try(syscall.SYS_SHUTDOWN, WireFD, syscall.SHUT_WR, 0)
}

func tellUsed() {
	const ofChildren = ^uintptr(0)
	var used syscall.Rusage
	_, _, _ = syscall.RawSyscall(syscall.SYS_GETRUSAGE, ofChildren, uintptr(unsafe.Pointer(&used)), 0)
	send(Header{Op: Used, A: used.Utime.Nano() + used.Stime.Nano(), B: used.Maxrss << 10}, nil)
}
