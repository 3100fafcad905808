package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"github.com/syndtr/gocapability/capability"
	"golang.org/x/sys/unix"
)

// spareThreads is how many threads the init may need beside its main one.
const spareThreads = 3

// harden puts the init out of the job's reach, and checks bubblewrap's work.
func harden(maxTasks int) error {
	if err := checkNoCapabilities(); err != nil {
		return err
	}
	// Not dumpable: the job cannot trace us, or open our descriptors through /proc.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close_range: %w; sylph-sbx needs Linux 5.14 or later", err)
	}
	if _, err := unix.Setsid(); err != nil {
		return os.NewSyscallError("setsid", err)
	}
	name := []byte("sylph-sbx-init\x00")
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0, 0, 0)
	shedSignals()
	if err := limitTasks(uint64(maxTasks)); err != nil {
		return err
	}
	return scopeAbstractSockets()
}

func checkNoCapabilities() error {
	held, err := capability.NewPid2(0)
	if err == nil {
		err = held.Load()
	}
	if err != nil {
		return fmt.Errorf("cannot read its capabilities: %w", err)
	}
	if !held.Empty(capability.CAPS) {
		return errors.New("bubblewrap left it capabilities: " + held.StringCap(capability.PERMITTED))
	}
	return nil
}

// shedSignals removes the Go runtime's fatal handlers. The kernel then drops
// what the job sends to its PID 1.
func shedSignals() {
	for _, signal := range []syscall.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT,
		unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGTERM, unix.SIGSTKFLT, unix.SIGSYS,
	} {
		if setAction(signal, defaultAction).handler == ignoreAction.handler {
			setAction(signal, ignoreAction) // as under nohup, for the job to inherit
		}
	}
}

// limitTasks must run in here, where the count is the sandbox's and not the user's.
func limitTasks(tasks uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil || tasks == 0 {
		return err
	}
	limit = unix.Rlimit{Cur: min(limit.Cur, tasks), Max: min(limit.Max, tasks)}
	return os.NewSyscallError("setrlimit", unix.Setrlimit(unix.RLIMIT_NPROC, &limit))
}

// scopeAbstractSockets keeps the job from the host's abstract sockets, which no
// mount hides on a shared network. It takes Landlock ABI 6; doctor reports less.
func scopeAbstractSockets() error {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < 6 {
		return nil
	}
	rules := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno == 0 {
		defer unix.Close(int(fd))
		_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0)
	}
	if errno != 0 {
		return os.NewSyscallError("landlock", errno)
	}
	return nil
}

// stockThreads leaves idle threads with the Go runtime, which aborts if it
// needs a new one while the job has used up the task cap.
func stockThreads() {
	var locked sync.WaitGroup
	locked.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
}
