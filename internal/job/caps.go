package job

import (
	"context"
	"errors"
	"os"
	"syscall"

	"sylph-sbx/internal/config"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
	"sylph-sbx/scope"
)

// caps is what holds a job to its limits.
type caps struct {
	enforcedBy config.Enforce
	enforcer   scope.Enforcer // nil until the caps hold, and for an uncapped job
}

func (j *Job) scopeConfig() scope.Config {
	return scope.Config{Limits: j.spec.Limits, Budget: j.spec.Budget, KillOne: j.spec.KillOne}
}

// prepareCaps chooses what will hold the caps, before the sandbox starts.
func (j *Job) prepareCaps(ctx context.Context) error {
	j.caps.enforcedBy = j.spec.Enforce
	if j.spec.Enforce == config.EnforceAuto || j.spec.Enforce == config.EnforceSystemd {
		unit, err := scope.New(ctx, j.scopeConfig())
		if err == nil {
			j.useScope(ctx, unit)
			return nil
		}
		if !errors.Is(err, scope.ErrNoManager) || j.spec.Enforce == config.EnforceSystemd {
			return err
		}
		j.options.Notice("no systemd user manager: a watchdog holds the caps, against accidents only")
		j.caps.enforcedBy = config.EnforceWatchdog
	}
	if j.caps.enforcedBy == config.EnforceWatchdog {
		j.config.MaxTasks = j.spec.Limits.Tasks
		j.config.Syscalls.FakeAffinity = true
	}
	return nil
}

func (j *Job) useScope(ctx context.Context, unit *scope.Scope) {
	j.caps.enforcedBy = config.EnforceSystemd
	j.closeAtEnd(unit)
	j.mounts = append(j.mounts, overlay.Mount{Kind: overlay.Folder, Dest: sandbox.CgroupDir, Rule: "the scope"})
	j.config.Enter = func(pid int) (string, error) {
		if err := unit.Start(ctx, pid); err != nil {
			return "", err
		}
		j.caps.enforcer = unit
		return unit.Dir(), nil
	}
}

// holdCaps starts the watchdog, if that is what holds them, before anything runs.
func (j *Job) holdCaps(context.Context) error {
	if j.caps.enforcedBy != config.EnforceWatchdog {
		return nil
	}
	paths := []string{"/proc"}
	for _, m := range j.config.View.Mounts() {
		if m.Kind == overlay.Tmpfs {
			paths = append(paths, m.Dest)
		}
	}
	var files []*os.File
	for _, path := range paths {
		file, err := j.sandbox.Open(path)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	watchdog, err := scope.Watch(files[0], files[1:], j.scopeConfig())
	if err != nil {
		return err
	}
	j.caps.enforcer = watchdog
	// Before the end, so that the init and not we let go of the mounts last.
	j.beforeEnd = append(j.beforeEnd, func() { watchdog.Close() })
	return nil
}

func (c *caps) usage() scope.Usage {
	if c.enforcer == nil {
		return scope.Usage{}
	}
	return c.enforcer.Usage()
}

func (c *caps) overruns() scope.Overruns {
	if c.enforcer == nil {
		return scope.Overruns{}
	}
	return c.enforcer.Overruns()
}

// blame names the cap that ended a process, if one did since it started.
func (c *caps) blame(end End, before scope.Overruns) End {
	now := c.overruns()
	end.Kills = now.Kills - before.Kills
	switch {
	case end.Kills > 0 && end.Signal == syscall.SIGKILL:
		switch now.Cause {
		case scope.Memory:
			end.Cause = Memory
		case scope.SharedMemory:
			end.Cause = SharedMemory
		case scope.Tasks:
			end.Cause = Tasks
		case scope.HostMemory:
			end.Detail = "the machine ran out of memory"
		}
	case now.Refusals > before.Refusals && end.ExitCode != 0:
		end.Cause = Tasks
	}
	return end
}
