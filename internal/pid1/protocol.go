package pid1

import "unsafe"

// WireFD is the init's end of the blocking socket to its supervisor.
const WireFD = 3

// Marker starts the init's first variable. After it comes the sandbox's RLIMIT_NPROC,
// 0 for none, or else Bare.
const Marker = "SYLPH_INIT_MAX_TASKS="

// Bare asks for an init with no sandbox. Orphans then come to it as a subreaper,
// and it finds its processes in /proc.
const Bare = "bare"

// Op is the kind of a message.
type Op int64

// Requests to the init. It answers each with Reply, in order.
const (
	Exec     Op = iota + 1 // ID; A: argc; B: a TerminalUse; words: folder, a number for each file, argv, environment
	Signal                 // ID; A: the signal; B: 1 for the whole process group
	Terminal               // the reply holds a pty's master and slave
	Listen                 // words: a path; the reply holds the socket
	Socket                 // A: its family; B: its type; the reply holds it
	Open                   // words: a path; the reply holds the file
	Watch                  // files: a seccomp filter for every later program; the reply holds its listener
	Dismiss                // SIGTERM to every process; the reply waits a moment for their end
)

// Messages from the init, which have no words. Its first is a Reply that holds its root folder.
const (
	Reply  Op = iota + 100 // on failure, A: the errno; Step: what failed
	Status                 // ID; A: its wait status; B: 1 if other processes live
	Used                   // A: nanoseconds of CPU so far; B: the largest resident size
)

// ExecStep is the step that fails when the sandbox is fine and the program is not.
const ExecStep = "execve"

// TerminalUse says what a program's stdin is to it.
type TerminalUse int64

// The uses of a terminal.
const (
	NoTerminal  TerminalUse = iota
	OwnSession              // the program leads a session on that terminal
	InitSession             // the init does, since Ctrl-Z stops no session leader
)

// MaxFiles is how many descriptors a message carries.
const MaxFiles = 128

// Header is the fixed part of a message. Both ends are the same binary, so it
// travels as it lies in memory. Words follow it, each ended by a NUL, because
// arguments need not be UTF-8.
type Header struct {
	Op               Op
	ID, A, B         int64
	Words, WordBytes int64
	Step             [64]byte // padded with NULs; %s stands for the request's first word
}

// Bytes is the header's own memory.
func (h *Header) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(h)), unsafe.Sizeof(*h)) }
