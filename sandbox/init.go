package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	initWord = "--sandbox-init"
	// One processor for requests and one for reaping, so neither waits for the other.
	initProcs = "GOMAXPROCS=2"
)

// InitIfAsked becomes a sandbox's init, and never returns, if Start ran this
// process for that. Otherwise it does nothing.
func InitIfAsked() {
	if len(os.Args) != 3 || os.Args[1] != initWord || os.Getpid() != 1 {
		return
	}
	// Landlock binds one thread, so that one must start every program.
	runtime.LockOSThread()
	maxTasks, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = harden(maxTasks)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "init:", err)
		os.Exit(1)
	}
	in := &initProcess{wire: &wire{fd: wireFD}, ids: map[int]uint32{}, started: make(chan struct{}, 1)}
	in.serve()
	in.end()
	// Not os.Exit: in a race-detector build that sleeps for a second.
	syscall.Exit(0)
}

// initProcess is PID 1 of a sandbox.
type initProcess struct {
	wire    *wire
	started chan struct{} // wakes the reaper when there is a child again

	mu  sync.Mutex
	ids map[int]uint32 // by PID, the programs that the supervisor started
}

// serve answers requests until the supervisor closes its end or dies.
func (in *initProcess) serve() {
	_ = in.wire.send(message{header: header{Op: opReply}})
	go in.reap()
	for {
		request, err := in.wire.receive()
		if err != nil {
			return
		}
		reply := message{header: header{Op: opReply}}
		reply.files, err = in.answer(request)
		request.closeFiles()
		if err != nil {
			errno, _ := errors.AsType[syscall.Errno](err)
			reply.A, reply.words = int64(errno), []string{err.Error()}
		}
		_ = in.wire.send(reply)
		reply.closeFiles()
	}
}

func (in *initProcess) answer(request message) ([]int, error) {
	switch request.Op {
	case opExec:
		return nil, in.exec(request)
	case opSignal:
		in.signal(request.ID, syscall.Signal(request.A), request.B == 1)
		return nil, nil
	case opTerminal:
		return openTerminal()
	case opListen:
		return listenInside(request.words[0], request.words[1])
	case opDial:
		return dialInside(request.words[0])
	case opOpen:
		return openInside(request.words[0])
	}
	return nil, fmt.Errorf("unknown request %d", request.Op)
}

func (in *initProcess) signal(id uint32, signal syscall.Signal, group bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for pid := range in.ids {
		if in.ids[pid] != id {
			continue
		}
		// A shell with job control leaves the group that it was started in.
		if own, _ := unix.Getpgid(pid); !group || own != pid {
			_ = unix.Kill(pid, signal)
		}
		if group {
			_ = unix.Kill(-pid, signal)
		}
	}
}

// reap collects every child, orphans too, and reports on those that have an ID.
func (in *initProcess) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			<-in.started
			continue
		}
		in.mu.Lock()
		if id, ok := in.ids[pid]; ok {
			_ = in.wire.send(message{header: header{Op: opStatus, ID: id, A: int64(status)}})
			if !status.Stopped() {
				delete(in.ids, pid)
			}
		}
		in.mu.Unlock()
	}
}

// end kills what is left. The kernel would at our exit, but the supervisor is
// to know that it is done, and what it used, without waiting for the unmounting.
func (in *initProcess) end() {
	_ = unix.Kill(-1, unix.SIGKILL)
	for {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			break
		}
	}
	var used unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &used)
	_ = in.wire.send(message{header: header{
		Op: opEnded, A: used.Utime.Nano() + used.Stime.Nano(), B: used.Maxrss << 10,
	}})
}
