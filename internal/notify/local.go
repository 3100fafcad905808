package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/term"

	"sylph-sbx/internal/text"
)

// TerminalName returns the path of this process's terminal, or "".
func TerminalName() string {
	for fd := 2; fd >= 0; fd-- {
		if term.IsTerminal(fd) {
			name, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
			return name
		}
	}
	return ""
}

func toTerminal(m Message) error {
	if m.Terminal != nil {
		_, err := fmt.Fprintf(m.Terminal, "\asylph-sbx: %s\n", m.Text)
		return err
	}
	if m.TTY == "" {
		return errors.New("the session was not started from a terminal")
	}
	tty, err := os.OpenFile(m.TTY, os.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Errorf("the terminal is closed: %w", err)
	}
	defer tty.Close()
	// The name of a closed terminal passes to the next person who opens one.
	if info, err := tty.Stat(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return fmt.Errorf("%s now belongs to another user", m.TTY)
	}
	_ = tty.SetWriteDeadline(time.Now().Add(time.Second)) // Ctrl-S must not hold up a session
	_, err = fmt.Fprintf(tty, "\r\n\asylph-sbx: %s\r\n", m.Text)
	return err
}

func toDesktop(ctx context.Context, m Message) error {
	// The library's own search for a bus may start dbus-launch from PATH.
	address := os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	if address == "" {
		dir := os.Getenv("XDG_RUNTIME_DIR")
		if dir == "" {
			return errors.New("no desktop: neither DBUS_SESSION_BUS_ADDRESS nor XDG_RUNTIME_DIR is set")
		}
		address = "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(dir, "bus"))
	}
	bus, err := dbus.Connect(address, dbus.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("no desktop: %w", err)
	}
	defer bus.Close()
	const service = "org.freedesktop.Notifications"
	server, body := bus.Object(service, "/org/freedesktop/Notifications"), m.Text
	var can []string
	if server.CallWithContext(ctx, service+".GetCapabilities", 0).Store(&can) != nil || slices.Contains(can, "body-markup") {
		body = escapeMarkup(body)
	}
	return server.CallWithContext(ctx, service+".Notify", 0,
		"sylph-sbx", uint32(0), "", "sylph-sbx: "+text.Line(m.Session, 0), body,
		[]string{}, map[string]dbus.Variant{}, int32(-1)).Err
}

func toCommand(ctx context.Context, script string, m Message) error {
	argument, variable := text.Script(script)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", argument)
	cmd.Env = append(os.Environ(), variable,
		"SYLPH_SESSION="+m.Session, "BERTH_CONTAINER="+m.Session,
		"SYLPH_MESSAGE="+m.Text, "BERTH_MESSAGE="+m.Text,
		"SYLPH_EVENT="+m.Event, "SYLPH_EXIT_CODE="+m.ExitCode)
	if _, err := os.Stat(m.Dir); err == nil {
		cmd.Dir = m.Dir
	}
	stderr := &text.Head{Limit: 1024}
	cmd.Stdout, cmd.Stderr = m.Terminal, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // what it leaves in the background is its own business
	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return errors.New("killed at its time limit")
	case stderr.String() != "":
		return fmt.Errorf("%w: %s", err, text.Line(stderr.String(), 200))
	default:
		return err
	}
}
