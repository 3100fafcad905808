package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// joinWord is what a spawn that is not in the background turns into.
const joinWord = "--join"

func attachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach NAME [-- COMMAND...]",
		Short: "Join a running session, or run a command beside its agent",
		Long: `Joins an interactive session; Ctrl-b d detaches again. For a headless session
it opens a shell in the sandbox, beside the agent. With a command, it runs that
there and exits with its status.`,
		Example: "  sylph-sbx attach fix-login -- git status --short",
	}
	return onSession(cmd, math.MaxInt32, func(m session.Manager, info session.Info, argv []string) error {
		switch dash := cmd.ArgsLenAtDash(); {
		case len(argv) > 0 && (dash < 0 || cmd.Flags().NArg()-dash != len(argv)):
			return text.Hint(errors.New("a command goes after --"), "sylph-sbx attach %s -- %s", info.Name, text.Quote(argv...))
		case info.State.Ended():
			return text.Hint(fmt.Errorf("%s has ended: %s", info.Name, info.Outcome()),
				"go on with it on this terminal: sylph-sbx resume --background=false %s", info.Name)
		case len(argv) > 0:
			status, err := m.Exec(cmd.Context(), info.Name, argv, hasTerminal())
			return cmp.Or(err, error(exitStatus(status)))
		case !hasTerminal():
			return text.Hint(errors.New("attach needs a terminal"), "follow the session with sylph-sbx logs -f %s", info.Name)
		case !info.Interactive:
			notice(info.Name + " is headless, so this is a shell in its sandbox; exit leaves it running")
		}
		return attachTo(cmd.Context(), m, info)
	})
}

func joinCommand() *cobra.Command {
	cmd := &cobra.Command{Use: joinWord, Args: cobra.MinimumNArgs(1)}
	quiet := cmd.Flags().Bool("quiet", false, "")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		dirs, err := store.Open("") // records do not move with data-dir, so this needs no config
		if err != nil {
			return err
		}
		m := session.Manager{Dirs: dirs, Notice: notice}
		info, err := m.Get(args[0])
		if err != nil {
			return err
		}
		// Until the keyboard is the agent's, Ctrl-C means what it does for any command.
		interrupts := make(chan os.Signal, 1)
		signal.Notify(interrupts, syscall.SIGINT)
		if !info.Interactive { // for an attached terminal, SIGTERM is a logout
			signal.Notify(interrupts, syscall.SIGTERM)
		}
		go func() {
			for range interrupts {
				for _, name := range args {
					go m.Stop(cmd.Context(), name) //nolint:errcheck // the wait below tells how it ended
				}
			}
		}()
		if len(args) > 1 {
			return awaitBatch(cmd.Context(), args, *quiet)
		}
		if info.Interactive {
			return attachTo(cmd.Context(), m, info)
		}
		return followToEnd(cmd.Context(), m, info, *quiet)
	}
	return cmd
}

func attachTo(ctx context.Context, m session.Manager, info session.Info) error {
	if err := m.Attach(ctx, info.Name, notice); err != nil {
		return err
	}
	now, err := m.Get(info.Name)
	switch {
	case err != nil:
		return err
	case !now.State.Ended():
		notice(fmt.Sprintf("%s goes on; come back with: sylph-sbx attach %s", info.Name, info.Name))
		return nil
	}
	// tmux has cleared its screen, and with it the last words.
	output, _ := m.Output(info.Name)
	printMessage(output.Message)
	return awaitEnd(ctx, m, info.Name, func(session.Info) bool { return true })
}

// followToEnd prints what a headless session logs from its latest start on.
func followToEnd(ctx context.Context, m session.Manager, info session.Info, quiet bool) error {
	if !quiet {
		notice("following " + info.Name + "; Ctrl-C stops it")
	}
	query := session.LogQuery{Follow: true, Since: info.StartedAt}
	err := m.ReadLog(ctx, info.Name, query, func(line session.LogLine) error {
		if quiet && line.Source == session.FromSupervisor {
			return nil
		}
		if line.Source == session.FromStdout {
			return printLogLine(os.Stdout, line)
		}
		return printLogLine(os.Stderr, line)
	})
	if err != nil {
		return err
	}
	// The log's last line has said how it ended, if there was anyone to write it.
	return awaitEnd(ctx, m, info.Name, func(end session.Info) bool { return end.State == store.Lost || quiet && endedBadly(end) })
}

func endedBadly(end session.Info) bool { return end.Status() != 0 }

// awaitEnd waits for a session and exits with its status, saying how it ended
// if that is worth telling.
func awaitEnd(ctx context.Context, m session.Manager, name string, worthTelling func(session.Info) bool) error {
	info, err := m.Wait(ctx, name)
	if err != nil {
		return err
	}
	if worthTelling(info) {
		notice(info.Headline())
	}
	return exitStatus(info.Status())
}
