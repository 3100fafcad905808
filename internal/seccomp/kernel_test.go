package seccomp

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// onThread makes a call on a thread of its own, under the filter if there is one.
func onThread(t *testing.T, filter []byte, call func() error) error {
	t.Helper()
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread and its filter end here
		if filter != nil {
			program := unix.SockFprog{
				Len:    uint16(len(filter) / unix.SizeofSockFilter),
				Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0])),
			}
			_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // a failure shows below
			_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
			if errno != 0 {
				t.Errorf("the kernel refused the filter: %v", errno)
			}
		}
		result <- call()
	}()
	return <-result
}

// Each call has a bad argument, so the kernel's own answer shows that it got through.
func TestKernelAppliesTheFilter(t *testing.T) {
	for name, c := range map[string]struct {
		call     func() error
		options  Options
		bare     error
		filtered error
	}{
		"TIOCSTI":       {func() error { return unix.IoctlSetInt(-1, unix.TIOCSTI, 0) }, Options{}, unix.EBADF, unix.EPERM},
		"other ioctl":   {func() error { return unix.IoctlSetInt(-1, unix.TIOCGWINSZ, 0) }, Options{}, unix.EBADF, unix.EBADF},
		"ptrace":        {func() error { return unix.PtraceCont(-1, 0) }, Options{}, unix.ESRCH, unix.EPERM},
		"allow ptrace":  {func() error { return unix.PtraceCont(-1, 0) }, Options{Ptrace: true}, unix.ESRCH, unix.ESRCH},
		"unshare":       {func() error { return unix.Unshare(unix.CLONE_NEWUSER | 1) }, Options{}, unix.EINVAL, unix.EPERM},
		"allow userns":  {func() error { return unix.Unshare(unix.CLONE_NEWUSER | 1) }, Options{Userns: true}, unix.EINVAL, unix.EINVAL},
		"fake affinity": {func() error { return unix.SchedSetaffinity(0, &unix.CPUSet{}) }, Options{FakeAffinity: true}, unix.EINVAL, nil},
		"fake chown":    {func() error { return unix.Fchown(-1, 7, 7) }, Options{FakeRoot: true, Compat32: true}, unix.EBADF, nil},
	} {
		if err := onThread(t, nil, c.call); !errors.Is(err, c.bare) {
			t.Errorf("%s with no filter: got %v, want %v", name, err, c.bare)
		}
		if err := onThread(t, Filter(c.options), c.call); !errors.Is(err, c.filtered) {
			t.Errorf("%s: got %v, want %v", name, err, c.filtered)
		}
	}
}

func TestFakeRootMakesPipesButNoDevices(t *testing.T) {
	dir := t.TempDir()
	err := onThread(t, Filter(Options{FakeRoot: true}), func() error {
		return errors.Join(unix.Mkfifo(filepath.Join(dir, "pipe"), 0o600),
			unix.Mknod(filepath.Join(dir, "null"), unix.S_IFCHR|0o600, int(unix.Mkdev(1, 3))))
	})
	if entries, _ := os.ReadDir(dir); err != nil || len(entries) != 1 || entries[0].Name() != "pipe" {
		t.Errorf("made %v, with error %v; want the pipe alone", entries, err)
	}
}
