// Package pid1 is a sandbox's init, and the wire on which its supervisor asks
// things of it. Any program that imports it becomes that init when it is started
// as PID 1 with Env.
//
// It imports no package that needs os or unicode. Go then initializes it before
// all of those, and the init spends no time on the rest of the program.
package pid1

import (
	"errors"
	"strconv"
	"sync"
	"syscall"
)

// WireFD is the init's end of the wire.
const WireFD = 3

// Env returns the init's whole environment. If maxTasks is not 0, it becomes the
// sandbox's RLIMIT_NPROC.
func Env(maxTasks int) []string {
	// A processor for each of its two goroutines. They need no more threads than
	// the runtime starts with, which matters once a job has used up the task cap.
	return []string{"GOMAXPROCS=2", marker + "=" + strconv.Itoa(maxTasks)}
}

const marker = "SYLPH_INIT_MAX_TASKS"

// This runs on the main thread, which starts every program: Landlock binds only that one.
func init() {
	value, asked := syscall.Getenv(marker)
	if !asked || syscall.Getpid() != 1 && value != bareValue {
		return
	}
	in := &initProcess{wire: &Wire{FD: WireFD}, score: openOOMScore(), ids: map[int]int64{}, started: make(chan struct{}, 1)}
	maxTasks, err := strconv.ParseUint(value, 10, 64)
	if value == bareValue {
		err = becomeSubreaper()
	} else if err == nil {
		err = harden(maxTasks)
	}
	if err != nil {
		println("init:", err.Error())
		syscall.Exit(1)
	}
	in.serve()
	in.end()
	syscall.Exit(0)
}

type initProcess struct {
	wire    *Wire
	score   oomScore
	started chan struct{} // wakes the reaper when there is a child again

	mu  sync.Mutex
	ids map[int]int64 // by PID, the programs that the supervisor started
}

// failure is an errno and the step that gave it.
type failure struct {
	step string
	err  error
}

func (f failure) Error() string { return f.step + ": " + f.err.Error() }

func during(step string, err error) error {
	if err == nil {
		return nil
	}
	return failure{step, err}
}

// serve answers requests until the supervisor closes its end or dies.
func (in *initProcess) serve() {
	hello := Message{Header: Header{Op: Reply}}
	hello.Files, _ = open("/") // the supervisor refuses a hello without it
	_ = in.wire.Send(hello)
	hello.closeFiles()
	go in.reap()
	for {
		request, err := in.wire.Receive()
		if err != nil {
			return
		}
		reply := Message{Header: Header{Op: Reply}}
		reply.Files, err = in.answer(request)
		request.closeFiles()
		if failed, ok := errors.AsType[failure](err); ok {
			errno, _ := errors.AsType[syscall.Errno](failed.err)
			reply.closeFiles()
			reply.A, reply.Words, reply.Files = int64(errno), []string{failed.step}, nil
		}
		_ = in.wire.Send(reply)
		reply.closeFiles()
	}
}

// answer returns its files even with an error, to be closed.
func (in *initProcess) answer(request Message) ([]int, error) {
	switch request.Op {
	case Exec:
		return nil, in.exec(request)
	case Signal:
		in.signal(request.ID, syscall.Signal(request.A), request.B == 1)
		return nil, nil
	case Dismiss:
		dismiss()
		return nil, nil
	case Watch:
		return watch(request.Files[0])
	case Terminal:
		return openTerminal()
	case Listen:
		return listen(request.Words[0])
	case Socket:
		return socket(int(request.A), int(request.B))
	case Open:
		return open(request.Words[0])
	}
	return nil, during("an unknown request", syscall.ENOSYS)
}

func (in *initProcess) signal(id int64, signal syscall.Signal, group bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for pid := range in.ids {
		if in.ids[pid] != id {
			continue
		}
		// A program may leave the group that it was started in.
		if own, _ := syscall.Getpgid(pid); !group || own != pid {
			_ = syscall.Kill(pid, signal)
		}
		if group {
			_ = syscall.Kill(-pid, signal)
		}
	}
}

// reap collects every child, orphans too, and reports on those that have an ID.
func (in *initProcess) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED|syscall.WALL, nil)
		if errors.Is(err, syscall.ECHILD) {
			<-in.started
			continue
		}
		in.mu.Lock()
		if id, ok := in.ids[pid]; ok {
			report := Header{Op: Status, ID: id, A: int64(status)}
			if anyLive() {
				report.B = 1
			} else {
				in.tellUsed() // the supervisor then need not wait for our end
			}
			_ = in.wire.Send(Message{Header: report})
			if !status.Stopped() {
				delete(in.ids, pid)
			}
		}
		in.mu.Unlock()
	}
}

func anyLive() bool { return signalAll(0) }

// dismiss gives processes half a second to clean up, such as a git its lock files.
func dismiss() {
	signalAll(syscall.SIGTERM)
	signalAll(syscall.SIGCONT)
	for tries := 0; tries < 250 && anyLive(); tries++ {
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 2e6}, nil)
	}
}

// end kills what is left. The kernel would at our exit, but the supervisor is
// to know that it is done, and what it used, without waiting for the unmounting.
func (in *initProcess) end() {
	// With no namespace, a process may fork before its signal arrives.
	for signalAll(syscall.SIGKILL) {
		pid, err := syscall.Wait4(-1, nil, syscall.WALL, nil)
		for pid > 0 {
			pid, _ = syscall.Wait4(-1, nil, syscall.WALL|syscall.WNOHANG, nil)
		}
		if errors.Is(err, syscall.ECHILD) {
			break
		}
	}
	in.tellUsed()
	_ = syscall.Shutdown(in.wire.FD, syscall.SHUT_WR)
}

func (in *initProcess) tellUsed() {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &used)
	_ = in.wire.Send(Message{Header: Header{Op: Used, A: used.Utime.Nano() + used.Stime.Nano(), B: used.Maxrss << 10}})
}
