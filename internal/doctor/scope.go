package doctor

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/scope"
)

const trialMemory = 64 << 20

func scopeChecks(ctx context.Context, enforce config.Enforce) []Check {
	err := tryScope(ctx)
	found := judgeScope(err, thisHost())
	switch {
	case found.Status == Warn && enforce == config.EnforceSystemd:
		found.Status = Fail
		found.Detail += `; enforce = "systemd" refuses that`
	case found.Status == Fail && (enforce == config.EnforceWatchdog || enforce == config.EnforceOff):
		found.Status = Warn
	}
	if errors.Is(err, scope.ErrNoManager) {
		return []Check{found}
	}
	return []Check{found, lingering()}
}

// tryScope caps a shell that does nothing until its input ends.
func tryScope(ctx context.Context) error {
	unit, err := scope.New(ctx, scope.Config{Limits: scope.Limits{Memory: trialMemory, CPUs: 1, Tasks: 16}})
	if err != nil {
		return err
	}
	defer unit.Close()
	shell := exec.Command("/bin/sh")
	input, err := shell.StdinPipe()
	if err != nil {
		return err
	}
	if err := shell.Start(); err != nil {
		return err
	}
	return errors.Join(unit.Start(ctx, shell.Process.Pid), input.Close(), shell.Wait())
}

// machine is what tells one reason for a missing cap from another.
type machine struct{ systemd, unified bool }

func thisHost() machine {
	return machine{systemd: host.Exists("/run/systemd/system"), unified: host.Exists("/sys/fs/cgroup/cgroup.controllers")}
}

func judgeScope(err error, here machine) Check {
	const name, fallback = "scope", ", so a watchdog holds the caps, against accidents only"
	unapplied, partly := errors.AsType[*scope.UnappliedError](err)
	switch {
	case err == nil:
		return check(name, OK, "one started, and the kernel holds its caps on memory, CPU and tasks")
	case errors.Is(err, scope.ErrNoManager) && !here.systemd:
		return check(name, Warn, "this machine does not run systemd"+fallback,
			"on WSL 2, set systemd=true under [boot] in /etc/wsl.conf",
			`in a container, cap the container, and set enforce = "watchdog"`)
	case errors.Is(err, scope.ErrNoManager):
		return check(name, Warn, err.Error()+fallback,
			"sudo apt install dbus-user-session libpam-systemd   # on Debian and Ubuntu",
			`sudo loginctl enable-linger "$(id -un)"`,
			`export XDG_RUNTIME_DIR="/run/user/$(id -u)"`,
			"systemctl --user start dbus.socket")
	case !partly:
		return check(name, Fail, err.Error(), "journalctl --user -n 20   # the manager's own account",
			"until that is mended, run jobs with --enforce watchdog")
	case !here.unified:
		return check(name, Warn, "this machine uses cgroup v1"+fallback,
			"add systemd.unified_cgroup_hierarchy=1 to the kernel's command line, and reboot")
	case slices.Equal(unapplied.Caps, []string{"swap"}):
		return check(name, Warn, "the kernel does not account for swap"+fallback,
			"add swapaccount=1 to the kernel's command line, and reboot")
	}
	return check(name, Warn, err.Error()+", whose controller is not delegated to users; jobs get a weaker one",
		"sudo mkdir -p /etc/systemd/system/user@.service.d",
		`printf '[Service]\nDelegate=cpu memory pids\n' | sudo tee /etc/systemd/system/user@.service.d/sylph-sbx.conf`,
		"sudo systemctl daemon-reload",
		`sudo systemctl restart "user@$(id -u).service"   # this ends your desktop session`)
}

func lingering() Check {
	// logind keeps a file for each such user, by name.
	name := os.Getenv("USER")
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if name != "" && host.Exists("/var/lib/systemd/linger/"+name) {
		return check("lingering", OK, "background sessions and schedules outlive a logout")
	}
	return check("lingering", Warn, "it is off, so background sessions and schedules end at your last logout",
		`sudo loginctl enable-linger "$(id -un)"`)
}
