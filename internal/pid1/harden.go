package pid1

import (
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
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
func harden(maxTasks uint64) failure {
	// Not dumpable: the job cannot trace us, or open our descriptors through /proc.
	if _, errno := call(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return failure{"prctl", errno}
	}
	if failed := standApart(); failed.errno != 0 {
		return failed
	}
	if errno := limitTasks(maxTasks); errno != 0 {
		return failure{"setrlimit", errno}
	}
	return failure{"landlock", scopeAbstractSockets()}
}

// standApart keeps the init's descriptors from its programs, and gives it a session and a name.
func standApart() failure {
	if _, errno := call(sysCloseRange, 3, 1<<32-1, closeRangeCloexec); errno != 0 {
		return failure{"sylph-sbx needs Linux 5.14 or later: close_range", errno}
	}
	for held := range uintptr(2) { // files of the host that bubblewrap keeps open for the supervisor
		if _, errno := call(syscall.SYS_DUP3, 2, held, 0); errno != 0 {
			return failure{"dup3", errno}
		}
	}
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData("sylph-sbx-init\x00"))), 0)
	_, errno := call(syscall.SYS_SETSID, 0, 0, 0)
	return failure{"setsid", errno}
}

// limitTasks must run in here, where the count is the sandbox's and not the user's.
// The hard limit stays, for a resize: the supervisor ends a job that passes its cap.
func limitTasks(tasks uint64) syscall.Errno {
	var limit syscall.Rlimit
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRLIMIT64, 0, rlimitNproc, 0, uintptr(unsafe.Pointer(&limit)), 0, 0)
	if errno == 0 && tasks != 0 {
		limit.Cur = min(limit.Cur, tasks)
		_, _, errno = syscall.RawSyscall6(syscall.SYS_PRLIMIT64, 0, rlimitNproc, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	}
	return errno
}

// scopeAbstractSockets keeps the job from the host's abstract sockets, which no
// mount hides on a shared network. It takes Landlock ABI 6; doctor reports less.
func scopeAbstractSockets() syscall.Errno {
	if abi, errno := call(sysLandlockCreateRuleset, 0, 0, landlockVersion); errno != 0 || abi < 6 {
		return 0
	}
	rules := struct{ files, network, scoped uint64 }{scoped: landlockScopeAbstractSocket}
	fd, _, errno := syscall.RawSyscall(sysLandlockCreateRuleset, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno == 0 {
		_, errno = call(sysLandlockRestrictSelf, fd, 0, 0)
		program.Close(fd)
	}
	return errno
}
