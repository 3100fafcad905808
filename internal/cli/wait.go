package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func init() {
	register("wait", waitCommand)
	register("stop", stopCommand)
	register("rm", rmCommand)
	register("allow", allowCommand)
}

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "wait NAME", Short: "Wait for a session and its hooks, and exit with its status"}
	asJSON := addJSON(cmd)
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		if !*asJSON {
			return awaitEnd(cmd.Context(), m, info.Name, endedBadly)
		}
		info, err := m.Wait(cmd.Context(), info.Name)
		if err == nil {
			err = printJSON(info)
		}
		if err != nil {
			return err
		}
		return exitStatus(info.Status())
	})
}

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop NAME",
		Short: "End a session, and wait for its hooks",
		Long: `Ends a session and waits for its hooks. Its clone and its conversation stay.
A second stop ends a hook that hangs.`,
	}
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		if info.State.Ended() {
			notice(fmt.Sprintf("%s had already ended: %s", info.Name, info.Outcome()))
			return nil
		}
		_, err := m.Stop(cmd.Context(), info.Name)
		return err
	})
}

func rmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm NAME...",
		Short: "Remove ended sessions, with their clones and logs",
		Long: `Removes ended sessions, with their clones and logs; volumes stay. It refuses to
lose work that was neither pushed nor handed off, and takes no prefix of a name.`,
	}
	const most = 10000
	arg := addSessionArg(cmd, 0, most, true)
	force := cmd.Flags().BoolP("force", "f", false, "stop the session if it runs, and drop unsaved work")
	remove := func(m session.Manager, name string) error {
		info, err := m.Find(name)
		if errors.Is(err, session.ErrNotFound) {
			return asProgram(err, "rm")
		}
		if err != nil {
			return err
		}
		if info.Name != name && name != session.Latest {
			return text.Hint(fmt.Errorf("no session is called %q", name), "rm takes the whole name: %s", info.Name)
		}
		if *force {
			if _, err := m.Stop(cmd.Context(), info.Name); err != nil {
				return err
			}
		}
		return m.Remove(cmd.Context(), info.Name, *force)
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

func allowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "allow NAME HOST[:PORT]",
		Short:   "Let a running session reach one more host",
		Example: "  sylph-sbx allow fix-login proxy.golang.org",
	}
	return onSession(cmd, 1, func(m session.Manager, info session.Info, hosts []string) error {
		if len(hosts) == 0 || strings.TrimSpace(hosts[0]) == "" {
			return text.Hint(errors.New("no host to allow"), "sylph-sbx status %s shows those that were refused", info.Name)
		}
		return m.Allow(info.Name, hosts[0])
	})
}
