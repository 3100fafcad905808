// Package userbus reaches the user's D-Bus and the systemd manager on it.
package userbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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

// Dial connects to the user's D-Bus, and never starts one. The context
// covers only the dialling. Without a bus, the error is ErrNoManager.
func Dial(ctx context.Context) (*dbus.Conn, error) {
	bus, err := Connect()
	if err == nil {
		err = greet(ctx, bus)
	}
	if err != nil {
		return nil, err
	}
	return bus, nil
}

// DialManager is Dial for callers that talk to the systemd user manager.
func DialManager(ctx context.Context) (*systemd.Conn, error) {
	bus, err := Connect()
	if err != nil {
		return nil, err
	}
	return GreetManager(ctx, bus)
}

// Connect opens the bus's socket and waits for no answer. GreetManager must follow.
func Connect() (*dbus.Conn, error) {
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if !filepath.IsAbs(dir) {
		// Under cron and su the variable is unset while the manager runs.
		dir = "/run/user/" + strconv.Itoa(os.Getuid())
	}
	bus, err := dbus.Dial("unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(dir, "bus")))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoManager, err)
	}
	return bus, nil
}

// greet closes the bus if it fails.
func greet(ctx context.Context, bus *dbus.Conn) error {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, errSilent)
	defer cancel()
	defer context.AfterFunc(ctx, func() { bus.Close() })()
	err := bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))})
	if err == nil {
		// The bus takes messages in order, so the next need not wait for this reply.
		bus.BusObject().Go("org.freedesktop.DBus.Hello", 0, nil)
	} else {
		// Typically another user's bus, inherited through su.
		err = fmt.Errorf("%w: the bus in XDG_RUNTIME_DIR refuses this user: %w", ErrNoManager, err)
	}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		bus.Close()
	}
	return err
}

// GreetManager is the rest of DialManager after Connect.
func GreetManager(ctx context.Context, bus *dbus.Conn) (*systemd.Conn, error) {
	if err := greet(ctx, bus); err != nil {
		return nil, err
	}
	// go-systemd asks for two connections, and works as well with the same one twice.
	return systemd.NewConnection(func() (*dbus.Conn, error) { return bus, nil })
}

// Detach moves a process into an uncapped scope of its own, outside the budget
// and the login session, so that it outlives a logout if the user lingers.
func Detach(ctx context.Context, pid int) error {
	manager, err := DialManager(ctx)
	if err != nil {
		return err
	}
	defer manager.Close()
	return StartScope(ctx, manager, UnitName("sylph-supervisor", pid), pid, Property("Description", "sylph-sbx supervisor"))
}

// UnitName adds a random part because PIDs repeat across namespaces and time.
func UnitName(prefix string, pid int) string {
	return fmt.Sprintf("%s-%d-%08x.scope", prefix, pid, rand.Uint32())
}

// Property is a setting of a unit.
func Property[T string | bool | uint64](name string, value T) systemd.Property {
	return systemd.Property{Name: name, Value: dbus.MakeVariant(value)}
}

// StartScope returns once the process is inside, which is later than the reply.
func StartScope(ctx context.Context, manager *systemd.Conn, unit string, pid int, properties ...systemd.Property) error {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, errSilent)
	defer cancel()
	properties = append(properties,
		systemd.PropPids(uint32(pid)),
		// The unit stays readable while this connection lasts, and goes after
		// it, however the unit and this process end.
		Property("AddRef", true),
		Property("CollectMode", "inactive-or-failed"))
	done := make(chan string, 1)
	_, err := manager.StartTransientUnitContext(ctx, unit, "fail", properties, done)
	if name := ErrorName(err); name == "ServiceUnknown" || strings.HasPrefix(name, "Spawn.") {
		return fmt.Errorf("%w: %w", ErrNoManager, err)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("systemd refused to start %s: %w", unit, err)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("systemd could not start %s (%s); see journalctl --user -u %[1]s", unit, result)
		}
		return nil
	}
}

// ErrorName returns the last part of a standard D-Bus error's name.
func ErrorName(err error) string {
	reply, _ := errors.AsType[dbus.Error](err)
	return strings.TrimPrefix(reply.Name, "org.freedesktop.DBus.Error.")
}
