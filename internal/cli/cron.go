package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/schedule"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const cronAddHelp = `Runs a sylph-sbx command on a schedule, with its words exactly as typed, from
this folder and with this PATH. SCHEDULE is one of:

  "every 30m"          counted from now; 1m at least
  "daily 06:00"        on the local clock
  "0 6 * * mon-fri"    a cron expression of five fields`

func cronCommand() *cobra.Command {
	add := &cobra.Command{
		Use: "add NAME SCHEDULE COMMAND...", Short: "Add a schedule", Long: cronAddHelp,
		Example: `  sylph-sbx cron add nightly "daily 02:00" pipeline review --var base=main` + "\n" +
			`  sylph-sbx cron add tests "every 2h" --memory 4G make test`,
		Args: takes(3, unlimited), DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return cronAdd(cmd.Context(), args[0], args[1], args[2:])
		},
	}
	add.Flags().SetInterspersed(false)
	return family("cron", "Run sylph-sbx commands on a schedule", add, cronListCommand(),
		cronEntryAction("run", "Run a schedule's command now, and wait for its sessions", cronRun),
		cronEntryAction("enable", "Let a schedule fire again", cronEnable),
		cronEntryAction("disable", "Keep a schedule, but do not fire it",
			func(ctx context.Context, book schedule.Book, e schedule.Entry) error { return book.Disable(ctx, e) }),
		cronAction("remove", "Remove a schedule",
			func(ctx context.Context, book schedule.Book, name string) error { return book.Remove(ctx, name) }),
		&cobra.Command{
			Use: "daemon", Short: "Fire schedules on a host with no systemd user manager", Args: takes(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error {
				book, err := openBook()
				if err != nil {
					return err
				}
				ctx, stop := untilSignal(cmd.Context())
				defer stop()
				return book.Daemon(ctx, func(line string) { notice(time.Now().Format(time.DateTime) + " " + line) })
			},
		})
}

// openBook reads no config, so that a broken one fails a run and reaches the inbox.
func openBook() (schedule.Book, error) {
	if err := needsHost("sylph-sbx cron"); err != nil {
		return schedule.Book{}, err
	}
	dirs, err := store.Open("")
	return schedule.Book{Dirs: dirs}, err
}

func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGTERM}
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signals = append(signals, s)
		}
	}
	return signal.NotifyContext(ctx, signals...)
}

func cronAction(word, short string, act func(context.Context, schedule.Book, string) error) *cobra.Command {
	return &cobra.Command{
		Use: word + " NAME", Short: short, Args: takes(1, 1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			book, err := openBook()
			if err != nil {
				return nil, cobra.ShellCompDirectiveError
			}
			return book.Names(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			book, err := openBook()
			if err != nil {
				return err
			}
			return act(cmd.Context(), book, args[0])
		},
	}
}

func cronEntryAction(word, short string, act func(context.Context, schedule.Book, schedule.Entry) error) *cobra.Command {
	return cronAction(word, short, func(ctx context.Context, book schedule.Book, name string) error {
		entry, err := book.Get(name)
		if err != nil {
			return err
		}
		return act(ctx, book, entry)
	})
}

func cronAdd(ctx context.Context, name, when string, args []string) error {
	entry, err := schedule.New(name, when, scheduledWords(args))
	if err != nil {
		return err
	}
	needs, err := checkScheduled(entry.Args)
	if err != nil {
		return fmt.Errorf("the command of %s cannot run: %w", name, err)
	}
	book, err := openBook()
	if err == nil {
		entry, err = book.Add(ctx, entry)
	}
	if err == nil {
		announce(ctx, book, entry, needs)
	}
	return err
}

// scheduledWords drops what people put before a command out of habit: the
// program's name, or a -- before a subcommand that is no program as well.
func scheduledWords(args []string) []string {
	if len(args) < 2 {
		return args
	}
	_, noProgram := exec.LookPath(args[1])
	if args[0] == "sylph-sbx" || args[0] == "--" && (args[1] == "sylph-sbx" || commands()[args[1]] != nil && noProgram != nil) {
		return scheduledWords(args[1:])
	}
	return args
}

func cronEnable(ctx context.Context, book schedule.Book, entry schedule.Entry) error {
	entry, err := book.Enable(ctx, entry)
	if err == nil {
		announce(ctx, book, entry, nil)
	}
	return err
}

func announce(ctx context.Context, book schedule.Book, entry schedule.Entry, needs []string) {
	fmt.Fprintf(stdout, "%s: next run %s\n", entry.Name, nextRun(book.Status(entry.Name)))
	for _, warning := range book.Warnings(ctx, entry, needs) {
		notice("warning: " + warning)
	}
}

func cronRun(ctx context.Context, book schedule.Book, entry schedule.Entry) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	status, err := book.Run(ctx, entry, os.Stdout, os.Stderr)
	if err != nil {
		return err
	}
	return exitStatus(status)
}

func cronListCommand() *cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use: "list", Short: "List the schedules, with next run and last result", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			book, err := openBook()
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(book.List())
			}
			return printSchedules(book.List())
		},
	}
	addJSONVar(list, &asJSON)
	return list
}

func printSchedules(list []schedule.Status) error {
	var rows [][]string
	for _, s := range list {
		rows = append(rows, []string{s.Name, s.Schedule, nextRun(s), lastResult(s), text.Line(text.Quote(s.Command...), 18)})
		if s.Problem != "" {
			notice(s.Problem)
		}
	}
	return printTable([]string{"NAME", "SCHEDULE", "NEXT", "LAST", "COMMAND"}, rows, "no schedules; add one with sylph-sbx cron add")
}

func nextRun(s schedule.Status) string {
	switch {
	case s.Problem != "":
		return "damaged"
	case !s.Enabled:
		return "disabled"
	case s.NextRun == nil:
		return "at boot"
	case s.NextRun.Before(time.Now()):
		return "due"
	case s.NextRun.After(time.Now().AddDate(0, 11, 0)):
		return s.NextRun.Local().Format("Jan _2 2006")
	}
	return s.NextRun.Local().Format("Jan _2 15:04")
}

func lastResult(s schedule.Status) string {
	switch last := s.LastRun; {
	case last == nil:
		return "-"
	case last.ExitCode == nil && s.Running:
		return "running"
	case last.ExitCode == nil:
		return "lost"
	case *last.ExitCode == 0:
		return "ok"
	default:
		return fmt.Sprintf("failed (%d)", *last.ExitCode)
	}
}

// fireCommand is what a schedule's timer runs.
func fireCommand() *cobra.Command {
	return cronAction("", "", func(ctx context.Context, book schedule.Book, name string) error {
		ctx, stop := untilSignal(ctx)
		defer stop()
		return book.Fire(ctx, name)
	})
}

// scheduledCommand runs a schedule's own command line, which so is in no process's arguments.
func scheduledCommand() *cobra.Command {
	return cronEntryAction("", "", func(_ context.Context, _ schedule.Book, e schedule.Entry) error {
		return commands().execute(e.Args)
	})
}
