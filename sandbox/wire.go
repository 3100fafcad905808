package sandbox

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

type op uint32

// Requests to the init. It answers each with opReply, in order.
const (
	opExec     op = iota + 1 // ID; A: argc; B: a terminalUse; words: folder, argv, environment; files: stdio
	opSignal                 // ID; A: the signal; B: 1 for the whole process group
	opTerminal               // the reply holds a pty's master and slave
	opListen                 // words: network, address; the reply holds the socket
	opDial                   // words: port; the reply holds the socket
	opOpen                   // words: path; the reply holds the file
)

// Messages from the init.
const (
	opReply  op = iota + 100 // on failure, A: the errno, if any; words: the message
	opStatus                 // ID; A: its wait status
	opEnded                  // A: nanoseconds of CPU; B: the largest resident size
)

// terminalUse says what a program's stdin is to it.
type terminalUse int64

const (
	noTerminal  terminalUse = iota
	ownSession              // the program leads a session on that terminal
	initSession             // the init does, since Ctrl-Z stops no session leader
)

const (
	maxFiles     = 3
	maxWordBytes = 16 << 20 // well above what execve takes
)

// header has a fixed size. Words are bytes that end in NUL, not JSON, because
// arguments need not be UTF-8.
type header struct {
	Op        op
	ID        uint32
	A, B      int64
	WordBytes uint32
}

type message struct {
	header
	words []string
	files []int
}

func (m message) closeFiles() {
	for _, fd := range m.files {
		_ = unix.Close(fd)
	}
}

// wire is one end of the blocking socket between the supervisor and the init.
type wire struct {
	fd      int
	sending sync.Mutex
}

func (w *wire) send(m message) error {
	var words []byte
	for _, word := range m.words {
		if strings.ContainsRune(word, 0) {
			return errors.New("an argument or variable holds a NUL byte")
		}
		words = append(append(words, word...), 0)
	}
	if len(words) > maxWordBytes {
		return unix.E2BIG
	}
	m.WordBytes = uint32(len(words))
	data, err := binary.Append(nil, binary.NativeEndian, m.header)
	if err != nil {
		return err
	}
	data = append(data, words...)
	var rights []byte
	if len(m.files) > 0 {
		rights = unix.UnixRights(m.files...)
	}

	w.sending.Lock()
	defer w.sending.Unlock()
	for len(data) > 0 {
		n, err := unix.SendmsgN(w.fd, data, rights, nil, unix.MSG_NOSIGNAL)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return ErrEnded
		}
		data, rights = data[n:], nil
	}
	return nil
}

func (w *wire) receive() (m message, err error) {
	head := make([]byte, binary.Size(m.header))
	if m.files, err = w.fill(head); err != nil {
		return m, err
	}
	if _, err := binary.Decode(head, binary.NativeEndian, &m.header); err != nil {
		return m, err
	}
	if m.WordBytes > maxWordBytes {
		return m, unix.E2BIG
	}
	words := make([]byte, m.WordBytes)
	if _, err := w.fill(words); err != nil {
		return m, err
	}
	if len(words) > 0 {
		m.words = strings.Split(string(words[:len(words)-1]), "\x00")
	}
	return m, nil
}

// fill reads until data is full, and returns the files that came with it.
func (w *wire) fill(data []byte) (files []int, err error) {
	rights := make([]byte, unix.CmsgSpace(4*maxFiles))
	for len(data) > 0 {
		n, rightsLen, _, _, err := unix.Recvmsg(w.fd, data, rights, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return nil, io.EOF
		}
		if controls, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(controls) == 1 {
			if files, err = unix.ParseUnixRights(&controls[0]); err != nil {
				return nil, err
			}
		}
		data = data[n:]
	}
	return files, nil
}
