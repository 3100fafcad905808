package sandbox

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/pid1"
	"sylph-sbx/overlay"
)

// closeTimeout bounds the wait for killed processes, which a dead network file
// system can hold for ever.
const closeTimeout = 20 * time.Second

// ErrEnded reports that the sandbox is gone.
var ErrEnded = errors.New("the sandbox has ended")

// Syscalls loosens the seccomp filter. Its zero value is the strictest.
type Syscalls struct {
	Userns       bool // nested namespaces, and the mounts and chroot that they are for
	Ptrace       bool // debuggers and sanitizers
	Compat32     bool // 32-bit programs, which otherwise die of SIGSYS
	FakeAffinity bool // sched_setaffinity succeeds and does nothing
	FakeRoot     bool // so do chown, set*id, setgroups, capset and mknod of a device
	Watched      bool // a refused call goes to the listener of Sandbox.Watch; with none, it gives ENOSYS
}

// Config describes a sandbox.
type Config struct {
	Bwrap  string // the path of bubblewrap 0.8 or later
	BindFD bool   // whether it has --bind-fd

	// Bare runs one program with no bubblewrap and no confinement. Of the rest, only
	// Foreground, Stopping and Enter then count.
	Bare bool

	// View must have /proc, /dev and a tmpfs at /run.
	View        *overlay.View
	HostNetwork bool // else the sandbox has a loopback of its own and nothing more
	UID, GID    int  // what the caller's own are called inside
	Syscalls    Syscalls
	MaxTasks    int // if not 0, the sandbox's soft RLIMIT_NPROC, which does not bind root

	// Foreground readies the sandbox for a Command of that kind. From then on the
	// caller's signals are caught for it, also after its end.
	Foreground bool

	// Stopping, if set, tells whether a SIGSTOP of a foreground program is the caller's
	// doing. Otherwise the caller stops with the program, as at Ctrl-Z.
	Stopping func() bool

	// Hold are up to two files, such as locks on upper folders, that stay open
	// until the mounts are gone. That may be some time after Close.
	Hold []*os.File

	// Enter, if set, is called while bubblewrap is still one waiting process, so
	// that all it forks later shares its cgroup and CPUs. A cgroup folder that
	// it returns is shown read-only at CgroupDir, which View must provide.
	Enter func(pid int) (cgroup string, err error)

	// Meanwhile, if set, is called while bubblewrap makes the mounts. If it fails,
	// Start returns its error once those are gone.
	Meanwhile func() error
}

// StartError holds what bubblewrap or the init said before it gave up.
type StartError struct{ Output string }

func (e *StartError) Error() string { return "cannot start the sandbox: " + e.Output }

// Totals is what a sandbox's processes used.
type Totals struct {
	CPU        time.Duration
	LargestRSS int64 // of any one process, in bytes
}

// Sandbox is a running bubblewrap whose init awaits requests. It is safe for
// concurrent use.
type Sandbox struct {
	syscalls Syscalls
	pid      int
	initPID  int
	root     *os.File
	wire     *wire
	signals  chan os.Signal // for a foreground program
	stopping func() bool
	replies  chan message
	done     chan struct{} // closed once the init has said its last word
	totals   Totals
	closing  sync.Once

	lingering atomic.Bool // processes lived on when a program last ended

	asking sync.Mutex // one request at a time, as replies carry no name

	mu        sync.Mutex
	lastID    int64
	processes map[int64]*Process
}

// Start sets up a sandbox, and returns when it is ready to run programs.
func Start(c Config) (*Sandbox, error) {
	s := &Sandbox{
		syscalls: c.Syscalls, stopping: c.Stopping,
		replies: make(chan message, 1), done: make(chan struct{}), processes: map[int64]*Process{},
	}
	start := s.startConfined
	if c.Bare {
		start = s.startBare
	}
	err := start(&c)
	if err == nil {
		go s.listen()
		return s, nil
	}
	s.root.Close()
	if s.wire != nil {
		_ = unix.Close(s.wire.fd)
	}
	if s.pid > 0 {
		_ = unix.Kill(s.pid, unix.SIGKILL)
		reap(s.pid)
	}
	return nil, err
}

func (s *Sandbox) startConfined(c *Config) error {
	l, err := spawn(c)
	if err != nil {
		return err
	}
	defer l.output.Close()
	s.pid, s.wire = l.pid, l.wire
	if err := l.enter(c.Enter); err != nil {
		return err
	}
	if c.Meanwhile != nil {
		if err := c.Meanwhile(); err != nil {
			// The init ends at once, and bubblewrap after its mounts: the caller may use their upper folders again.
			_ = unix.Close(s.wire.fd)
			reap(s.pid)
			s.pid, s.wire = 0, nil
			return err
		}
	}
	if c.Foreground {
		s.signals = catchSignals() // that is slow, and here we only wait
	}
	return l.awaitInit(s)
}

// greet takes the init's first message. If none comes, output or else ifSilent tells why.
func (s *Sandbox) greet(output io.Reader, ifSilent string) (message, error) {
	hello, err := s.wire.receive()
	if err != nil {
		said, _ := io.ReadAll(io.LimitReader(output, 4096))
		return hello, &StartError{cmp.Or(strings.TrimSpace(string(said)), ifSilent)}
	}
	if err := hello.failure(); err != nil {
		return hello, &StartError{"init: " + err.Error()}
	}
	s.root, err = onlyFile(hello.files, "/")
	return hello, err
}

func reap(pid int) {
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// listen hands each message from the init to whoever waits for it.
func (s *Sandbox) listen() {
	defer close(s.done)
	defer close(s.replies)
	for {
		m, err := s.wire.receive()
		if err != nil {
			return
		}
		switch m.Op {
		case pid1.Status:
			s.lingering.Store(m.B == 1)
			s.deliver(m.ID, syscall.WaitStatus(m.A))
		case pid1.Used:
			s.totals = Totals{CPU: time.Duration(m.A), LargestRSS: m.B}
		default:
			s.replies <- m
		}
	}
}

// ask sends a request and returns the descriptors of its reply.
func (s *Sandbox) ask(request message) ([]int, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	if err := s.wire.send(request); errors.Is(err, io.EOF) {
		return nil, ErrEnded
	} else if err != nil {
		return nil, err
	}
	reply, ok := <-s.replies
	if !ok {
		return nil, ErrEnded
	}
	return reply.files, reply.failure(request.words...)
}

// PID is bubblewrap's, from which every process of the sandbox descends.
func (s *Sandbox) PID() int { return s.pid }

// InitPID is the init's, as the caller sees it. Every program inherits from that thread.
func (s *Sandbox) InitPID() int { return s.initPID }

// Done is closed when the sandbox has ended, by Close or from outside.
func (s *Sandbox) Done() <-chan struct{} { return s.done }

// Dismiss sends SIGTERM to what the last program left running, and gives that half
// a second to end.
func (s *Sandbox) Dismiss() {
	if s.lingering.Load() {
		_, _ = s.ask(message{Header: pid1.Header{Op: pid1.Dismiss}}) // Close ends the rest
	}
}

// hangUp ends the init. With no process left, it has nothing more to say.
func (s *Sandbox) hangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	how := unix.SHUT_WR
	if len(s.processes) == 0 && !s.lingering.Load() {
		how = unix.SHUT_RDWR
	}
	_ = unix.Shutdown(s.wire.fd, how)
}

// Close kills every process of the sandbox, and returns when they are gone.
func (s *Sandbox) Close() Totals {
	s.closing.Do(func() {
		s.root.Close() // first, so that the init and not we let go of the mounts last
		s.hangUp()
		giveUp := time.AfterFunc(closeTimeout, func() { _ = unix.Shutdown(s.wire.fd, unix.SHUT_RD) })
		<-s.done
		giveUp.Stop()

		s.asking.Lock()
		_ = unix.Close(s.wire.fd)
		s.wire.fd = -1
		s.asking.Unlock()

		// Unmounting an overlay waits for all unwritten data on its disk.
		go reap(s.pid)
	})
	return s.totals
}
