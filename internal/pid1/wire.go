package pid1

import (
	"errors"
	"io"
	"slices"
	"sync"
	"syscall"
	"unsafe"
)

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

// Messages from the init. Its first is a Reply that holds its root folder.
const (
	Reply  Op = iota + 100 // on failure, A: the errno; words: the step that failed
	Status                 // ID; A: its wait status; B: 1 if other processes live
	Used                   // A: nanoseconds of CPU so far; B: the largest resident size
)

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

const maxWordBytes = 16 << 20 // well above what execve takes

// Header is the fixed part of a message. Both ends are the same binary, so it
// travels as it lies in memory.
type Header struct {
	Op        Op
	ID, A, B  int64
	wordBytes int64
}

func (h *Header) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(h)), unsafe.Sizeof(*h)) }

// Message is a request or an answer. Its words travel as bytes that end in NUL,
// because arguments need not be UTF-8.
type Message struct {
	Header
	Words []string
	Files []int
	From  int // the sender's PID, if the receiving socket has SO_PASSCRED
}

func (m Message) closeFiles() {
	for _, fd := range m.Files {
		_ = syscall.Close(fd)
	}
}

// Wire is one end of the blocking socket between the supervisor and the init.
type Wire struct {
	FD      int
	sending sync.Mutex
}

// Send returns io.EOF if the other end is gone.
func (w *Wire) Send(m Message) error {
	var words []byte
	for _, word := range m.Words {
		if slices.Contains([]byte(word), 0) {
			return errors.New("an argument or variable holds a NUL byte")
		}
		words = append(append(words, word...), 0)
	}
	if m.wordBytes = int64(len(words)); m.wordBytes > maxWordBytes {
		return syscall.E2BIG
	}
	data := slices.Concat(m.bytes(), words)
	var rights []byte
	if len(m.Files) > 0 {
		rights = syscall.UnixRights(m.Files...)
	}

	w.sending.Lock()
	defer w.sending.Unlock()
	for len(data) > 0 {
		n, err := syscall.SendmsgN(w.FD, data, rights, nil, syscall.MSG_NOSIGNAL)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil {
			return io.EOF
		}
		data, rights = data[n:], nil
	}
	return nil
}

// Receive returns io.EOF if the other end is gone.
func (w *Wire) Receive() (m Message, err error) {
	if err := w.fill(m.bytes(), &m); err != nil {
		return m, err
	}
	if m.wordBytes < 0 || m.wordBytes > maxWordBytes {
		return m, syscall.E2BIG
	}
	words := make([]byte, m.wordBytes)
	if err := w.fill(words, &m); err != nil {
		return m, err
	}
	for end := slices.Index(words, 0); end >= 0; end = slices.Index(words, 0) {
		m.Words, words = append(m.Words, string(words[:end])), words[end+1:]
	}
	return m, nil
}

// fill reads until data is full, and gives m what came beside it.
func (w *Wire) fill(data []byte, m *Message) error {
	beside := make([]byte, syscall.CmsgSpace(4*MaxFiles))
	for len(data) > 0 {
		n, besideLen, _, _, err := syscall.Recvmsg(w.FD, data, beside, syscall.MSG_CMSG_CLOEXEC)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return io.EOF
		}
		controls, _ := syscall.ParseSocketControlMessage(beside[:besideLen])
		for _, control := range controls {
			if sender, err := syscall.ParseUnixCredentials(&control); err == nil {
				m.From = int(sender.Pid)
			} else {
				m.Files, _ = syscall.ParseUnixRights(&control)
			}
		}
		data = data[n:]
	}
	return nil
}
