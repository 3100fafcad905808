package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

func rmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm NAME...",
		Short: "Remove ended sessions, with their clones and logs",
		Long: `Removes ended sessions, with their clones, caches and logs; volumes stay. It
refuses to lose work that was neither pushed nor handed off, names the ignored
files that go, and takes no prefix of a name.`,
	}
	const most = 10000
	arg := addSessionArg(cmd, 0, most, true)
	force := cmd.Flags().BoolP("force", "f", false, "stop the session if it runs, and drop unsaved work")
	remove := func(m session.Manager, name string) error {
		info, err := m.Find(name)
		if layer, isRun := work.FindLayer(m.Dirs, name); isRun && info.Name != name {
			return removeRun(cmd.Context(), layer, *force)
		}
		if errors.Is(err, session.ErrNotFound) {
			return asProgram(err, "rm")
		}
		if err != nil {
			return err
		}
		if info.Name != name && name != session.Latest {
			return text.Hint(fmt.Errorf("no session is called %q", name), "rm takes the whole name: %s", info.Name)
		}
		care := session.KeepWork
		if *force {
			care = session.DropAll
			if _, err := m.Stop(cmd.Context(), info.Name); err != nil {
				return err
			}
		}
		ignored, err := m.Remove(cmd.Context(), info.Name, care)
		if len(ignored) > 0 {
			notice(fmt.Sprintf("with %s went these ignored files: %s", info.Name, work.Some(ignored)))
		}
		return err
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		m, err := openSessions()
		if err != nil {
			return err
		}
		for _, name := range arg.fill(args, 0) {
			if failed := remove(m, name); failed != nil {
				complain(failed)
				err = exitStatus(job.ExitRefused)
			}
		}
		return err
	}
	return cmd
}

func removeRun(ctx context.Context, run work.Tree, force bool) error {
	if force {
		return run.Remove()
	}
	unsaved, err := run.Unsaved(ctx)
	if err != nil {
		return err
	}
	return text.Hint(fmt.Errorf("the run %s has changes that were not applied: %s", run.Name(), work.Some(unsaved.Work)),
		"take them with sylph-sbx apply %[1]s, or drop them with sylph-sbx discard %[1]s", run.Name())
}
