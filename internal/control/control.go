// Package control carries requests to a session's supervisor. The socket lies
// in the session's private folder, which no sandbox sees, and each message is
// one JSON packet that may bring open files.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/scope"
)

const (
	// socketName carries the protocol's version, so that a client never speaks
	// to a supervisor that would misunderstand it.
	socketName = "control-1.sock"
	network    = "unixpacket"
	maxMessage = 160 << 10 // a socket's default buffer holds that
	maxFiles   = 3
)

// Op is what a request asks for.
type Op string

// The operations.
const (
	Stop   Op = "stop"
	Allow  Op = "allow" // Text is the host
	Run    Op = "run"   // Text is a script; the files are its stdout, stderr and perhaps stdin
	Steer  Op = "steer" // Text is the message
	Peek   Op = "peek"
	Attach Op = "attach" // Text is $TERM; a first reply brings a pty, a second says how it ended

	// A job that is no session's takes these too.
	Pause   Op = "pause"
	Unpause Op = "unpause"
	Resize  Op = "resize" // to Limits, where those are not 0
)

// Request is the one message that a client sends.
type Request struct {
	Op     Op     `json:"op"`
	Text   string `json:"text,omitempty"`
	Now    bool   `json:"now,omitempty"`    // for Steer
	Script string `json:"script,omitempty"` // for Attach: what to run on the pty, if not the usual

	Limits scope.Limits `json:"limits,omitzero"`
}

// Reply answers a Request.
type Reply struct {
	Error    string `json:"error,omitempty"`
	Text     string `json:"text,omitempty"`     // when a message will arrive; the screen
	Idle     bool   `json:"idle,omitempty"`     // there is no sandbox to do it in
	Detached bool   `json:"detached,omitempty"` // the client left; the session goes on
	ExitCode int    `json:"exit_code,omitempty"`
}

// Conn is either end of one request.
type Conn struct{ conn *net.UnixConn }

// Listen makes the socket in dir, and returns it as a file for Serve.
// Clients can connect from then on.
func Listen(dir string) (*os.File, error) {
	return at(dir, func(address *net.UnixAddr) (*os.File, error) {
		if err := os.Remove(address.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		listener, err := net.ListenUnix(network, address)
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		defer listener.Close()
		return listener.File()
	})
}

// Serve calls handle for each request on a socket from Listen, side by side,
// until the returned value is closed. It closes each Conn and its files.
func Serve(socket *os.File, handle func(Conn, Request, []*os.File)) (io.Closer, error) {
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			accepted, err := listener.(*net.UnixListener).AcceptUnix()
			if err != nil {
				return
			}
			go serve(Conn{accepted}, handle)
		}
	}()
	return listener, nil
}

func serve(conn Conn, handle func(Conn, Request, []*os.File)) {
	defer conn.Close()
	request, files, err := receive[Request](conn)
	if err == nil {
		handle(conn, request, files)
	}
	for _, file := range files {
		file.Close()
	}
}

// Call sends a request to the supervisor whose socket is in dir.
func Call(dir string, request Request, files ...*os.File) (Conn, error) {
	return at(dir, func(address *net.UnixAddr) (Conn, error) {
		dialled, err := net.DialUnix(network, nil, address)
		if err != nil {
			return Conn{}, err
		}
		conn := Conn{dialled}
		if err = send(conn, request, files); err != nil {
			conn.Close()
		}
		return conn, err
	})
}

// at names the socket through a descriptor of dir, since an address holds only
// 107 bytes.
func at[T any](dir string, use func(*net.UnixAddr) (T, error)) (T, error) {
	folder, err := os.Open(dir)
	if err != nil {
		var none T
		return none, err
	}
	defer folder.Close()
	return use(&net.UnixAddr{Net: network, Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName)})
}

// Reply sends a reply to the client.
func (c Conn) Reply(reply Reply, files ...*os.File) error { return send(c, reply, files) }

// Await returns the supervisor's next reply.
func (c Conn) Await() (Reply, []*os.File, error) { return receive[Reply](c) }

// Limit makes Await fail once that much time has passed.
func (c Conn) Limit(d time.Duration) { _ = c.conn.SetReadDeadline(time.Now().Add(d)) }

// HangUp tells the supervisor to give up the request. It still replies.
func (c Conn) HangUp() { _ = c.conn.CloseWrite() }

// AwaitHangup returns when the client has hung up, or either end has closed.
func (c Conn) AwaitHangup() { _, _ = io.Copy(io.Discard, c.conn) }

// Close ends the request.
func (c Conn) Close() error { return c.conn.Close() }

func send[T any](c Conn, message T, files []*os.File) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(data) > maxMessage {
		return fmt.Errorf("the request is over the limit of %d KiB", maxMessage>>10)
	}
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = int(file.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	_, _, err = c.conn.WriteMsgUnix(data, rights, nil)
	return err
}

func receive[T any](c Conn) (message T, files []*os.File, err error) {
	data, rights := make([]byte, maxMessage), make([]byte, unix.CmsgSpace(4*maxFiles))
	size, rightsSize, _, _, err := c.conn.ReadMsgUnix(data, rights)
	if err != nil {
		return message, nil, err
	}
	headers, _ := unix.ParseSocketControlMessage(rights[:rightsSize])
	for _, header := range headers {
		fds, _ := unix.ParseUnixRights(&header)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	return message, files, json.Unmarshal(data[:size], &message)
}
