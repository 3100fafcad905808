package schedule

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"

	"sylph-sbx/internal/userbus"
)

// Warnings says why an enabled schedule may not fire, or may fail for want of
// the variables that its command needs.
func (b Book) Warnings(ctx context.Context, e Entry, needs []string) []string {
	var warnings []string
	starter, environ := "the daemon", b.daemonVariables()
	switch {
	case e.Timer:
		starter, environ = "a timer", managerVariables(ctx)
		if !lingers() && !b.daemonRuns() {
			warnings = append(warnings, "it fires only while you are logged in; to change that: loginctl enable-linger")
		}
	case !b.daemonRuns():
		warnings = append(warnings, "nothing will fire it, as there is no systemd user manager; keep this running: sylph-sbx cron daemon")
	}
	for _, name := range variableNames(os.Environ()) {
		needed := slices.ContainsFunc(needs, func(need string) bool {
			prefix, isPattern := strings.CutSuffix(need, "*")
			return name == need || isPattern && strings.HasPrefix(name, prefix)
		})
		if needed && !slices.Contains(environ, name) {
			remedy := "keep it in a file (credential-file, --env-file)"
			if name == "SSH_AUTH_SOCK" && e.Timer {
				remedy = "pass it on with: systemctl --user import-environment " + name
			} else if name == "SSH_AUTH_SOCK" {
				remedy = "start the daemon from a shell that has it"
			}
			warnings = append(warnings, fmt.Sprintf("it needs $%s, which is set in this shell and not for %s; %s", name, starter, remedy))
		}
	}
	return warnings
}

func lingers() bool {
	me, err := user.Current()
	if err == nil {
		_, err = os.Stat("/var/lib/systemd/linger/" + me.Username)
	}
	return err == nil
}

func managerVariables(ctx context.Context) []string {
	bus, err := userbus.Dial(ctx)
	if err != nil {
		return nil
	}
	defer bus.Close()
	var environ []string
	_ = bus.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1").
		StoreProperty("org.freedesktop.systemd1.Manager.Environment", &environ)
	return variableNames(environ)
}

func variableNames(environ []string) []string {
	var names []string
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); value != "" {
			names = append(names, name)
		}
	}
	return names
}
