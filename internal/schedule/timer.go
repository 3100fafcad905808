package schedule

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/unit"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/userbus"
)

func unitName(name, kind string) string { return "sylph-sbx-cron-" + name + "." + kind }

// writeUnits writes the service and the timer beside the record. They hold the
// schedule's name and no word of its command, since others can read units.
func (b Book) writeUnits(e Entry) (service, timer string, err error) {
	timerOptions, err := e.triggers()
	if err != nil {
		return "", "", err
	}
	program, err := host.LastingPath(e.Dir)
	if err != nil {
		return "", "", err
	}
	description := unit.NewUnitOption("Unit", "Description", "sylph-sbx schedule "+e.Name)
	timerOptions = append([]*unit.UnitOption{description}, timerOptions...)
	stateHome := "XDG_STATE_HOME=" + filepath.Dir(b.Dirs.State)
	service, timer = b.file(e.Name, unitName(e.Name, "service")), b.file(e.Name, unitName(e.Name, "timer"))
	return service, timer, errors.Join(
		writeUnit(service, description,
			unit.NewUnitOption("Unit", "CollectMode", "inactive-or-failed"),
			unit.NewUnitOption("Service", "Type", "exec"),
			unit.NewUnitOption("Service", "Environment", quote(stateHome)),
			unit.NewUnitOption("Service", "ExecStart", ":"+quote(program)+" "+FireWord+" "+e.Name)),
		writeUnit(timer, append(timerOptions,
			unit.NewUnitOption("Timer", "AccuracySec", "1s"),
			unit.NewUnitOption("Install", "WantedBy", "timers.target"))...))
}

func (e Entry) triggers() (options []*unit.UnitOption, err error) {
	if e.atBoot() { // with Persistent, systemd would count a firing of an earlier boot
		return []*unit.UnitOption{unit.NewUnitOption("Timer", "OnStartupSec", "1s")}, nil
	}
	w, err := e.when()
	if err != nil {
		return nil, err
	}
	for _, calendar := range w.calendar(time.Now()) {
		options = append(options, unit.NewUnitOption("Timer", "OnCalendar", calendar))
	}
	return append(options, unit.NewUnitOption("Timer", "Persistent", "true")), nil
}

// managerStart returns when the user manager started.
func managerStart(ctx context.Context) (time.Time, error) {
	manager, err := userbus.DialManager(ctx)
	if err != nil {
		return time.Time{}, err
	}
	defer manager.Close()
	var microseconds int64
	value, err := manager.GetManagerPropertyContext(ctx, "UserspaceTimestamp")
	if err == nil {
		_, err = fmt.Sscanf(value, "@t %d", &microseconds)
	}
	return time.UnixMicro(microseconds), err
}

func writeUnit(path string, options ...*unit.UnitOption) error {
	content, _ := io.ReadAll(unit.Serialize(options))
	return os.WriteFile(path, content, 0o644) // systemd complains of a stricter mode
}

// quote makes one word of a unit file, which reads the escapes of C.
func quote(word string) string { return strings.ReplaceAll(strconv.Quote(word), "%", "%%") }

// installTimer does nothing without a user manager.
func (b Book) installTimer(ctx context.Context, e *Entry) error {
	manager, err := userbus.DialManager(ctx)
	if errors.Is(err, userbus.ErrNoManager) {
		return nil
	} else if err != nil {
		return err
	}
	defer manager.Close()
	service, timer, err := b.writeUnits(*e)
	if err != nil {
		return err
	}
	// Without force, units of this name from another state folder are left alone.
	if _, err := manager.LinkUnitFilesContext(ctx, []string{service}, false, false); err != nil {
		return fmt.Errorf("cannot install the timer: %w", err)
	}
	e.Timer = true
	err = b.save(*e)
	if err == nil {
		_, _, err = manager.EnableUnitFilesContext(ctx, []string{timer}, false, false)
	}
	if err == nil {
		err = manager.ReloadContext(ctx)
	}
	if err == nil {
		err = await(ctx, manager.RestartUnitContext, filepath.Base(timer))
	}
	if err != nil {
		return fmt.Errorf("cannot start the timer: %w", err)
	}
	return nil
}

// removeTimer leaves the timer if its manager is out of reach. It then wakes a
// schedule that is disabled or gone, and nothing runs.
func (b Book) removeTimer(ctx context.Context, e Entry) error {
	if !e.Timer {
		return nil
	}
	manager, err := userbus.DialManager(ctx)
	if errors.Is(err, userbus.ErrNoManager) {
		return nil
	} else if err != nil {
		return err
	}
	defer manager.Close()
	// Each of these fails for a unit that was removed by hand, which is as good.
	_ = await(ctx, manager.StopUnitContext, unitName(e.Name, "timer"))
	for _, kind := range []string{"timer", "service"} {
		_, _ = manager.DisableUnitFilesContext(ctx, []string{unitName(e.Name, kind)}, false)
	}
	e.Timer = false
	return errors.Join(manager.ReloadContext(ctx), b.save(e))
}

func await(ctx context.Context, act func(context.Context, string, string, chan<- string) (int, error), name string) error {
	done := make(chan string, 1)
	if _, err := act(ctx, name, "replace", done); err != nil {
		return err
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("%s: %s; see journalctl --user -u %[1]s", name, result)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// timerActive reports whether systemd will wake the schedule.
func timerActive(ctx context.Context, e Entry) bool {
	if !e.Timer {
		return false
	}
	manager, err := userbus.DialManager(ctx)
	if err != nil {
		return false
	}
	defer manager.Close()
	state, err := manager.GetUnitPropertyContext(ctx, unitName(e.Name, "timer"), "ActiveState")
	return err == nil && state.Value.Value() == "active"
}
