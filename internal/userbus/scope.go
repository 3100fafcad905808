package userbus

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// jobSignals is the match rule that go-systemd adds.
const jobSignals = "type='signal', interface='org.freedesktop.systemd1.Manager', member='JobRemoved'"

var errOutside = errors.New("the process is not in it")

// Detach moves a process into an uncapped scope of its own, outside the budget
// and the login session, so that it outlives a logout if the user lingers.
func Detach(ctx context.Context, pid int) error {
	m, err := dial(ctx)
	if err != nil {
		return err
	}
	defer m.Close()
	_, err = m.StartScope(ctx, "sylph-supervisor", pid, Property("Description", "sylph-sbx supervisor"))
	return err
}

// Property is a setting of a unit.
func Property[T string | bool | uint64](name string, value T) systemd.Property {
	return systemd.Property{Name: name, Value: dbus.MakeVariant(value)}
}

// StartScope returns once the process is inside, with the path of its cgroup,
// which ends in the unit's name. Once that has worked, m hears of no further job.
func (m *Manager) StartScope(ctx context.Context, prefix string, pid int, properties ...systemd.Property) (cgroup string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, errSilent)
	defer cancel()
	properties = append(slices.Clip(properties),
		systemd.PropPids(uint32(pid)),
		// The unit stays readable while this connection lasts, and goes after
		// it, however the unit and this process end.
		Property("AddRef", true),
		Property("CollectMode", "inactive-or-failed"))
	cgroup, err = m.startScope(ctx, prefix, pid, append(properties, m.whileConnected()))
	if errors.Is(err, errOutside) {
		// The manager cannot see our descriptors: this process is undumpable, or hidepid hides it.
		cgroup, err = m.startScope(ctx, prefix, pid, properties)
	}
	if err == nil {
		// Otherwise the start of every later unit would wake every owner of a scope.
		m.bus.BusObject().Go("org.freedesktop.DBus.RemoveMatch", dbus.FlagNoReplyExpected, nil, jobSignals)
	}
	return cgroup, err
}

// whileConnected keeps a scope from starting once this connection has closed.
//
// systemd ends a scope when its cgroup becomes empty, which never happens if the
// process was dying as it was moved in. It also looks when the last reference
// goes, so that must come after the start.
func (m *Manager) whileConnected() systemd.Property {
	type condition struct {
		Kind            string
		Trigger, Negate bool
		Path            string
	}
	var socket string
	raw, _ := m.socket.SyscallConn()
	_ = raw.Control(func(fd uintptr) { socket = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd) }) // if it is closed, so says the request
	return systemd.Property{Name: "Conditions", Value: dbus.MakeVariant([]condition{{Kind: "ConditionPathIsSymbolicLink", Path: socket}})}
}

func (m *Manager) startScope(ctx context.Context, prefix string, pid int, properties []systemd.Property) (cgroup string, err error) {
	// PIDs repeat across namespaces and time.
	unit := fmt.Sprintf("%s-%d-%08x.scope", prefix, pid, rand.Uint32())
	done := make(chan string, 1)
	_, err = m.StartTransientUnitContext(ctx, unit, "fail", properties, done)
	if name := ErrorName(err); name == "ServiceUnknown" || strings.HasPrefix(name, "Spawn.") {
		return "", fmt.Errorf("%w: %w", ErrNoManager, err)
	}
	if err != nil && ctx.Err() == nil {
		return "", fmt.Errorf("systemd refused to start %s: %w", unit, err)
	}
	select { // the process is moved after the reply
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case result := <-done:
		if result != "done" {
			return "", fmt.Errorf("systemd could not start %s (%s); see journalctl --user -u %[1]s", unit, result)
		}
		return findCgroup(pid, unit)
	}
}

func findCgroup(pid int, unit string) (string, error) {
	list, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return "", fmt.Errorf("cannot find the cgroup of %s: %w", unit, err)
	}
	for line := range strings.Lines(string(list)) {
		if _, cgroup, _ := strings.Cut(strings.TrimSpace(line), ":/"); path.Base(cgroup) == unit {
			return cgroup, nil
		}
	}
	return "", fmt.Errorf("systemd started %s, but %w", unit, errOutside)
}
