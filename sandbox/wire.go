package sandbox

import (
	"errors"
	"io"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/pid1"
)

const maxWordBytes = 16 << 20 // well above what execve takes

// initEnv is the init's whole environment. The second is for one that runs beside Go's
// runtime, which then needs no more threads than it starts with, even at the task cap.
func initEnv(value string) []string { return []string{pid1.Marker + value, "GOMAXPROCS=2"} }

// A message is a request to the init, or comes from it.
type message struct {
	pid1.Header
	words []string
	files []int
	from  int // the sender's PID, if the socket has SO_PASSCRED
}

// wire is our end of the blocking socket to the init.
type wire struct{ fd int }

// send returns io.EOF if the init is gone.
func (w *wire) send(m message) error {
	var words []byte
	for _, word := range m.words {
		if strings.Contains(word, "\x00") {
			return errors.New("an argument or variable holds a NUL byte")
		}
		words = append(append(words, word...), 0)
	}
	if m.Words, m.WordBytes = int64(len(m.words)), int64(len(words)); m.WordBytes > maxWordBytes {
		return syscall.E2BIG
	}
	var rights []byte
	if len(m.files) > 0 {
		rights = unix.UnixRights(m.files...)
	}
	for data := append(m.Bytes(), words...); len(data) > 0; {
		n, err := unix.SendmsgN(w.fd, data, rights, nil, unix.MSG_NOSIGNAL)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return io.EOF
		}
		data, rights = data[n:], nil
	}
	return nil
}

// receive returns io.EOF if the init is gone.
func (w *wire) receive() (m message, err error) {
	beside := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(2*4))
	for data := m.Bytes(); len(data) > 0; {
		n, besideLen, _, _, err := unix.Recvmsg(w.fd, data, beside, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return m, io.EOF
		}
		controls, _ := unix.ParseSocketControlMessage(beside[:besideLen])
		for _, control := range controls {
			if sender, err := unix.ParseUnixCredentials(&control); err == nil {
				m.from = int(sender.Pid)
			} else {
				m.files, _ = unix.ParseUnixRights(&control)
			}
		}
		data = data[n:]
	}
	return m, nil
}

// initError is a request's failure inside the sandbox.
type initError struct {
	step  string
	errno syscall.Errno
}

func (e *initError) Error() string { return e.step + ": " + e.errno.Error() }
func (e *initError) Unwrap() error { return e.errno }

// failure returns the error in a reply, if any, to a request with those words.
func (m message) failure(words ...string) error {
	if m.A == 0 {
		return nil
	}
	step := unix.ByteSliceToString(m.Step[:])
	if len(words) > 0 {
		step = strings.Replace(step, "%s", words[0], 1)
	}
	return &initError{step, syscall.Errno(m.A)}
}
