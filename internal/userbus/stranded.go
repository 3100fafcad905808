package userbus

import (
	"context"
	"os"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/dbus"
)

// StopStranded stops those of our scopes that run with no process. systemd ends
// a scope when its cgroup becomes empty, and so never ends one whose process was
// dying as it was moved in. What fails here is left for a later call.
func StopStranded(ctx context.Context, manager *systemd.Conn) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	// Only running ones, as a scope that is starting is empty too.
	units, _ := manager.ListUnitsByPatternsContext(ctx, []string{"running"}, []string{"sylph-*-????????.scope"})
	for _, unit := range units {
		if firstProcessLives(unit.Name) {
			continue // spares the manager a question about every job
		}
		tasks, err := manager.GetUnitTypePropertyContext(ctx, unit.Name, "Scope", "TasksCurrent")
		if err == nil && tasks.Value.Value() == uint64(0) {
			_, _ = manager.StopUnitContext(ctx, unit.Name, "fail", nil)
		}
	}
}

// firstProcessLives looks for the PID in a UnitName. A zombie has no program.
func firstProcessLives(unit string) bool {
	parts := strings.Split(unit, "-")
	_, err := os.Readlink("/proc/" + parts[len(parts)-2] + "/exe")
	return err == nil
}
