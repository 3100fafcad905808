// Package why watches what a job asks for, and lists what the host has and the
// sandbox kept from it. It decides nothing: each call ends as it would unwatched,
// so it does not matter that a job can change a path after it has been read.
package why

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/seccomp"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
)

// These bound our memory, whatever a job asks for. Past the first, paths are judged each time.
const maxRemembered, maxFindings = 1 << 20, 10_000

// Trace is the watch on one job.
type Trace struct {
	spec    *plan.Spec
	secrets []string
	calls   map[uint32][]operand
	seed    maphash.Seed

	view *overlay.View
	root *os.File // the sandbox's

	mu       sync.Mutex
	seen     map[uint64]bool
	findings map[string]finding
	passed   map[string]bool // hidden folders, below which the job asked for more
	unread   bool            // some process's memory could not be read
}

// New prepares a watch. It never suggests letting in one of the secret places.
func New(spec *plan.Spec, secrets []string) *Trace {
	return &Trace{
		spec: spec, secrets: secrets, calls: calls(), seed: maphash.MakeSeed(),
		seen: map[uint64]bool{}, findings: map[string]finding{}, passed: map[string]bool{},
	}
}

// Watch begins the watch, before the sandbox runs a program. It lasts as long as this process.
func (t *Trace) Watch(s *sandbox.Sandbox, view *overlay.View) (err error) {
	t.view = view
	if t.root, err = s.Open("/"); err != nil {
		return fmt.Errorf("--why: %w", err)
	}
	go func() { <-s.Done(); t.root.Close() }() // or it would keep the mounts alive
	listener, err := s.Watch(slices.Collect(maps.Keys(t.calls)))
	if errors.Is(err, unix.EBUSY) {
		return errors.New("--why cannot work here: something else, such as a container's runtime, watches these system calls")
	} else if err != nil {
		return fmt.Errorf("--why: %w", err)
	}
	// From Linux 6.6, this hands the CPU straight over.
	_ = unix.IoctlSetInt(int(listener.Fd()), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for range 1 + runtime.NumCPU()/4 { // each call wakes them all
		go t.serve(listener)
	}
	return nil
}

// request and response are struct seccomp_notif and seccomp_notif_resp.
type (
	request struct {
		id           uint64
		pid, _       uint32
		number, arch uint32
		_            uint64
		args         [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

func (t *Trace) serve(listener *os.File) {
	ioctl := func(op uintptr, argument unsafe.Pointer) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener.Fd(), op, uintptr(argument))
		return errno
	}
	buffer := make([]byte, unix.PathMax)
	for {
		var r request
		if ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&r)) != 0 { // a signal, a caller's death, or the end
			state := []unix.PollFd{{Fd: int32(listener.Fd())}}
			if ended, _ := unix.Poll(state, 0); ended > 0 && state[0].Revents&unix.POLLHUP != 0 {
				return
			}
			continue
		}
		answer := response{id: r.id, errno: -int32(unix.EPERM)}
		if operands, watched := t.calls[r.number]; watched && r.arch == nativeArch {
			answer = response{id: r.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			for _, operand := range operands {
				t.inspect(&r, operand, buffer)
			}
		} else if r.arch == nativeArch {
			t.refusedCall(r.number, seccomp.AllowedBy(r.number))
		}
		for ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer)) == unix.EINTR {
			continue
		}
	}
}

// inspect reads a path from the caller's memory, and judges it if it is new.
func (t *Trace) inspect(r *request, o operand, buffer []byte) {
	data := t.peek(r.pid, r.args[o.arg], buffer)
	switch o.use {
	case connect:
		if data = t.socketPath(data[:min(uint64(len(data)), r.args[o.arg+1])]); data == nil {
			return
		}
	case open:
		if o.use = read; r.args[o.arg+1]&unix.O_ACCMODE != unix.O_RDONLY {
			o.use = write
		} else if r.args[o.arg+1]&unix.O_PATH != 0 {
			o.use = look
		}
	default:
	}
	name, _, _ := bytes.Cut(data, []byte{0})
	path := string(name)
	if path == "" {
		return
	}
	if path[0] != '/' {
		start := "cwd"
		if fd := int32(r.args[max(o.arg-1, 0)]); o.relative && fd != unix.AT_FDCWD {
			start = fmt.Sprint("fd/", fd)
		}
		dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", r.pid, start))
		if !strings.HasPrefix(dir, "/") {
			return
		}
		path = dir + "/" + path
	}
	key := maphash.String(t.seed, path) + uint64(o.use)
	t.mu.Lock()
	known := t.seen[key]
	if len(t.seen) < maxRemembered {
		t.seen[key] = true
	}
	t.mu.Unlock()
	if !known {
		t.judge(path, o.use)
	}
}

// peek reads up to a string's end. A short read will do for most, and is quicker.
func (t *Trace) peek(pid uint32, address uint64, buffer []byte) (data []byte) {
	for _, size := range []int{256, len(buffer)} {
		n, err := unix.ProcessVMReadv(int(pid), []unix.Iovec{{Base: &buffer[0], Len: uint64(size)}},
			[]unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
			t.mu.Lock()
			t.unread = true
			t.mu.Unlock()
		}
		if data = buffer[:max(n, 0)]; err != nil || bytes.IndexByte(data, 0) >= 0 {
			break
		}
	}
	return data
}

// socketPath returns the path in a socket's address. It judges one of the internet itself.
func (t *Trace) socketPath(address []byte) []byte {
	if len(address) < 4 {
		return nil
	}
	var ip netip.Addr
	switch family := binary.NativeEndian.Uint16(address); {
	case family == unix.AF_UNIX:
		return address[2:]
	case family == unix.AF_INET && len(address) >= 8:
		ip, _ = netip.AddrFromSlice(address[4:8])
	case family == unix.AF_INET6 && len(address) >= 24:
		ip, _ = netip.AddrFromSlice(address[8:24])
	default:
		return nil
	}
	t.judgeAddress(netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(address[2:])))
	return nil
}
