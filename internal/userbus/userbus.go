// Package userbus reaches the user's D-Bus and the systemd manager on it.
package userbus

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// ErrNoManager means that this user has no systemd manager to ask.
var ErrNoManager = errors.New("no systemd user manager")

// Timeout bounds each exchange with the bus, so that a hung manager is an error.
const Timeout = 30 * time.Second

var errSilent = errors.New("the systemd user manager does not answer")

// Manager is a connection to the systemd user manager.
type Manager struct {
	*systemd.Conn // set by Greet
	bus           *dbus.Conn
	socket        *net.UnixConn
}

// Dial connects to the user's D-Bus, and never starts one. The context
// covers only the dialling. Without a bus, the error is ErrNoManager.
func Dial(ctx context.Context) (*dbus.Conn, error) {
	m, err := dial(ctx)
	return m.bus, err
}

// DialManager is Dial for callers that talk to the systemd user manager.
func DialManager(ctx context.Context) (*systemd.Conn, error) {
	m, err := dial(ctx)
	return m.Conn, err
}

func dial(ctx context.Context) (Manager, error) {
	m, err := Connect()
	if err == nil {
		err = m.Greet(ctx)
	}
	if err != nil {
		return Manager{}, err
	}
	return *m, nil
}

// Connect opens the bus's socket and waits for no answer. Greet must follow.
func Connect() (*Manager, error) {
	dir, uid := os.Getenv("XDG_RUNTIME_DIR"), strconv.Itoa(os.Getuid())
	if !filepath.IsAbs(dir) {
		// Under cron and su the variable is unset while the manager runs.
		dir = "/run/user/" + uid
	}
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(dir, "bus")})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoManager, err)
	}
	// All of the login at once, where godbus takes four round trips. Greet sees a failure.
	_, _ = fmt.Fprintf(socket, "\x00AUTH EXTERNAL %x\r\nBEGIN\r\n", uid)
	return &Manager{socket: socket}, nil
}

// Greet finishes the handshake, and closes the connection if that fails.
func (m *Manager) Greet(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, errSilent)
	defer cancel()
	defer context.AfterFunc(ctx, func() { m.socket.Close() })()
	err := m.greet()
	if err != nil {
		// Typically another user's bus, inherited through su.
		err = fmt.Errorf("%w: the bus in XDG_RUNTIME_DIR refuses this user: %w", ErrNoManager, err)
	}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		m.socket.Close()
	}
	return err
}

func (m *Manager) greet() (err error) {
	in := bufio.NewReader(m.socket)
	if answer, err := in.ReadString('\n'); !strings.HasPrefix(answer, "OK ") {
		return cmp.Or(err, fmt.Errorf("it answers %.40q", answer))
	}
	// godbus reads no message before a login of its own, so it is played one.
	stream := &struct {
		io.Reader
		io.Writer
		io.Closer
	}{io.MultiReader(strings.NewReader("REJECTED EXTERNAL\r\nOK 0\r\n"), in), io.Discard, m.socket}
	if m.bus, err = dbus.NewConn(stream); err != nil {
		return err
	}
	if err := m.bus.Auth([]dbus.Auth{dbus.AuthExternal("")}); err != nil {
		return err
	}
	stream.Writer = m.socket
	// The bus takes messages in order, so the next need not wait for this reply.
	hello := m.bus.BusObject().Go("org.freedesktop.DBus.Hello", 0, nil)
	// go-systemd asks for two connections, and works as well with the same one twice.
	m.Conn, err = systemd.NewConnection(func() (*dbus.Conn, error) { return m.bus, nil })
	return cmp.Or(err, (<-hello.Done).Err)
}

// Close may be called while Greet runs. godbus ends its goroutines when its read fails.
func (m *Manager) Close() error { return m.socket.Close() }

// ErrorName returns the last part of a standard D-Bus error's name.
func ErrorName(err error) string {
	reply, _ := errors.AsType[dbus.Error](err)
	return strings.TrimPrefix(reply.Name, "org.freedesktop.DBus.Error.")
}
