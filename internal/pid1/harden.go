package pid1

import (
	"syscall"
	"unsafe"
)

// What package syscall lacks. The numbers are the same on amd64 and arm64.
const (
	sysCloseRange            = 436
	sysLandlockCreateRuleset = 444
	sysLandlockRestrictSelf  = 446

	closeRangeCloexec           = 4
	landlockVersion             = 1
	landlockScopeAbstractSocket = 1
	rlimitNproc                 = 6
)

// harden puts the init, and what it holds, out of the job's reach.
func harden(maxTasks uint64) error {
	// Not dumpable: the job cannot trace us, or open our descriptors through /proc.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return during("prctl", errno)
	}
	if err := standApart(); err != nil {
		return err
	}
	shedSignals()
	if err := limitTasks(maxTasks); err != nil {
		return during("setrlimit", err)
	}
	return during("landlock", scopeAbstractSockets())
}

// standApart keeps the init's descriptors from its programs, and gives it a session and a name.
func standApart() error {
	if _, _, errno := syscall.RawSyscall(sysCloseRange, 3, 1<<32-1, closeRangeCloexec); errno != 0 {
		return during("sylph-sbx needs Linux 5.14 or later: close_range", errno)
	}
	for _, held := range []int{0, 1} { // files of the host that bubblewrap keeps open for the supervisor
		if err := syscall.Dup3(2, held, 0); err != nil {
			return during("dup3", err)
		}
	}
	if _, err := syscall.Setsid(); err != nil {
		return during("setsid", err)
	}
	name := []byte("sylph-sbx-init\x00")
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)
	return nil
}

// shedSignals removes the Go runtime's fatal handlers. The kernel then drops
// what the job sends to its PID 1.
func shedSignals() {
	for _, signal := range []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGABRT,
		syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGTERM, syscall.SIGSTKFLT, syscall.SIGSYS,
	} {
		if SetAction(signal, Default).handler == Ignore.handler {
			SetAction(signal, Ignore) // as under nohup, for the job to inherit
		}
	}
}

// limitTasks must run in here, where the count is the sandbox's and not the user's.
// The hard limit stays, for a resize: the supervisor ends a job that passes its cap.
func limitTasks(tasks uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(rlimitNproc, &limit); err != nil || tasks == 0 {
		return err
	}
	return syscall.Setrlimit(rlimitNproc, &syscall.Rlimit{Cur: min(limit.Cur, tasks), Max: limit.Max})
}

// scopeAbstractSockets keeps the job from the host's abstract sockets, which no
// mount hides on a shared network. It takes Landlock ABI 6; doctor reports less.
func scopeAbstractSockets() error {
	if abi, _, errno := syscall.RawSyscall(sysLandlockCreateRuleset, 0, 0, landlockVersion); errno != 0 || abi < 6 {
		return nil
	}
	rules := struct{ files, network, scoped uint64 }{scoped: landlockScopeAbstractSocket}
	fd, _, errno := syscall.RawSyscall(sysLandlockCreateRuleset, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno == 0 {
		defer syscall.Close(int(fd))
		_, _, errno = syscall.RawSyscall(sysLandlockRestrictSelf, fd, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}
