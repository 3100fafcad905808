package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/program"
	"sylph-sbx/internal/text"
)

// runNested becomes the command, inside a sandbox that already confines it.
func (r *commandRun) runNested(held plan.Confinement, argv []string) error {
	if r.report != "" {
		return text.Hint(errors.New("--report cannot take effect inside a sandbox"), "give it to the outer sylph-sbx")
	}
	// The config is not in here. What it asks for went into the outer sandbox.
	flags := slices.DeleteFunc(r.request.Flags, func(f config.Flag) bool {
		return f.Name == "profile" && string(f.Value) == held.Profile
	})
	idle, err := policy.CheckNested(flags)
	if err != nil {
		return err
	}
	r.request.Dir, _ = os.Getwd()
	r.request.Flags = append(flags, config.Flag{Name: "no-config", Value: "true"})
	settings, err := config.Load(r.request)
	if err != nil {
		return err
	}
	if err := policy.CheckNestedSettings(held, settings); err != nil {
		return err
	}
	if len(idle) > 0 && !settings.Quiet {
		notice("inside a sandbox, nothing more can be let in: ignoring " + strings.Join(idle, ", "))
	}
	if r.dryRun {
		fmt.Printf("inside a sandbox: %s would run under its caps (%s, %g CPUs, %d tasks)\n",
			text.Line(text.Quote(argv...), 0), text.Bytes(held.Limits.Memory), held.Limits.CPUs, held.Limits.Tasks)
		return nil
	}
	if err := takeSharedLocks(held, settings); err != nil {
		return err
	}
	return become(argv, settings)
}

// takeSharedLocks leaves its descriptors open for the command, as flock(1) does. One
// order for all keeps two commands from waiting for each other.
func takeSharedLocks(held plan.Confinement, settings *config.Settings) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(settings.Locks))) {
		if slices.Contains(held.Locks, name) {
			continue
		}
		lock, err := filelock.Try(plan.LockDir+name, filelock.Exclusive, 0)
		if errors.Is(err, fs.ErrNotExist) {
			return text.Hint(fmt.Errorf("--lock %s cannot take effect inside this sandbox", name),
				"give the outer sylph-sbx --share-lock %s", name)
		}
		if errors.Is(err, filelock.ErrBusy) {
			observer(settings).Waiting("waiting for the lock " + name)
			lock, err = filelock.Wait(context.Background(), plan.LockDir+name, filelock.Exclusive)
		}
		if err == nil {
			_, err = syscall.Dup(int(lock.Fd())) // a copy outlasts the exec
		}
		if err != nil {
			return fmt.Errorf("--lock %s: %w", name, err)
		}
	}
	return nil
}

// onHostOnly refuses a command that would answer for the sandbox's private home
// as if that were the user's.
func onHostOnly(cmd *cobra.Command, _ []string) error { return needsHost(cmd.CommandPath()) }

func needsHost(what string) error {
	if _, inside := job.Inside(); inside {
		return text.Hint(fmt.Errorf("%s cannot work inside a sandbox", what), "run it on the host")
	}
	return nil
}

func become(argv []string, settings *config.Settings) error {
	var env []config.EnvVar
	for _, file := range settings.EnvFiles {
		vars, err := config.ReadEnvFile(file.Path)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Origin, err)
		}
		env = append(env, vars...)
	}
	if settings.Chdir != "" {
		if err := os.Chdir(settings.Chdir); err != nil {
			return err
		}
		dir, _ := os.Getwd()
		_ = os.Setenv("PWD", dir)
	}
	for _, v := range append(env, settings.Env...) {
		if v.Literal {
			_ = os.Setenv(v.Name, string(v.Value)) // config has checked the name
		}
	}
	err := execve(argv)
	complain(fmt.Errorf("cannot run %s: %w", text.Quote(argv[0]), err))
	return exitStatus(job.ShellStatus(err))
}

// execve replaces this process with argv, as the init would start it, and returns only if it cannot.
func execve(argv []string) error {
	var file program.File
	if errno := file.Find(argv[0], os.Getenv("PATH")); errno != 0 {
		return errno
	}
	err := syscall.Exec(file.String(), argv, os.Environ())
	if errors.Is(err, syscall.ENOEXEC) && file.IsText() {
		return syscall.Exec(program.Shell, append([]string{"sh", file.String()}, argv[1:]...), os.Environ())
	}
	return err
}
