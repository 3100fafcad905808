package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/supervise"
	"sylph-sbx/internal/text"
)

func spawnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "spawn claude|codex|shell|AGENT [-- ARG...]",
		Short: "Start an agent in a sandbox, on a copy of your work",
		Long: `Starts an agent in a sandbox: with --here on a view of this checkout as it is,
with --repo on a clone. With --background it prints the session's name and
returns. Otherwise it is interactive on a terminal (Ctrl-b d detaches), and
without one it runs headless and waits.
For shell, the prompt is the script. Each ARG goes to the agent's own CLI.`,
		Example: `  sylph-sbx spawn claude --here
  sylph-sbx spawn codex --background --repo . --max-cost 5 \
    --prompt "Fix the flaky test" --verify "make test" --notify system
  sylph-sbx spawn claude --background --profile decoder`,
		Args: func(cmd *cobra.Command, args []string) error {
			if own, _ := splitAtDash(cmd, args); len(own) > 1 {
				return errors.New("spawn takes one argument, the agent; the prompt goes after --prompt")
			}
			return nil
		},
	}
	spawn := addSpawnFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if args, spawn.Args = splitAtDash(cmd, args); len(args) > 0 {
			spawn.Agent = args[0]
		}
		return spawn.run()
	}
	return cmd
}

// splitAtDash returns the arguments before "--" and those after it.
func splitAtDash(cmd *cobra.Command, args []string) (own, passed []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

func runCommand() *cobra.Command {
	const withoutRun = "to run a command in a sandbox, leave out the word run"
	cmd := &cobra.Command{
		Use:     "run REPO... PROMPT",
		Short:   "Spawn the default agent in the background",
		Example: `  sylph-sbx run https://example.org/org/repo.git "Triage new issues"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return text.Hint(errors.New("run takes at least one repository, and then a prompt"), withoutRun)
			}
			return nil
		},
	}
	spawn := addSpawnFlags(cmd)
	cmd.Flags().StringVar(&spawn.Agent, "agent", "", "spawn `AGENT` (default: the config's agent, else claude)")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		spawn.Config.Flags = append(runArguments(args), spawn.Config.Flags...)
		err := spawn.run()
		if _, missing := exec.LookPath(args[0]); missing == nil {
			return text.Hint(err, withoutRun)
		}
		return err
	}
	return cmd
}

// runArguments returns the flags of spawn that run's REPO... PROMPT stand for.
func runArguments(args []string) []config.Flag {
	flags := []config.Flag{{Name: "background", Value: "true"}, {Name: "prompt", Value: config.Secret(args[len(args)-1])}}
	for _, repo := range args[:len(args)-1] {
		flags = append(flags, config.Flag{Name: "repo", Value: config.Secret(repo)})
	}
	return flags
}

// spawnRun is a command line that asks for a session.
type spawnRun struct {
	session.Request
	dryRun bool
	report string
}

func addSpawnFlags(cmd *cobra.Command) *spawnRun {
	spawn, flags := new(spawnRun), cmd.Flags()
	flags.SortFlags = false
	config.AddSessionFlags(flags, &spawn.Config)
	addSandboxFlags(flags, &spawn.Config)
	flags.BoolVar(&spawn.dryRun, "dry-run", false, "print the caps and the mounts, and start nothing")
	flags.StringVar(&spawn.report, "report", "", "")
	flags.Lookup("report").Hidden = true
	return spawn
}

// addSandboxFlags keeps those out of the help that only a plain command heeds.
func addSandboxFlags(flags *pflag.FlagSet, request *config.Request) {
	config.AddRunFlags(flags, request)
	for _, name := range []string{"caps-only", "why", "cow", "cow-copy"} {
		flags.Lookup(name).Hidden = true
	}
}

func (s *spawnRun) run() error {
	if s.report != "" {
		return text.Hint(errors.New("a session keeps its own report, so it takes no --report"),
			"get it with: sylph-sbx wait --json NAME")
	}
	if slices.ContainsFunc(s.Config.Flags, func(flag config.Flag) bool { return flag.Name == "project" }) {
		notice("a session does not see --project; clone it with --repo, or share it with --rw")
	}
	s.Terminal, s.Notice = hasTerminal(), notice
	if s.dryRun {
		return s.printPlan()
	}
	if err := locate(&s.Config); err != nil {
		return err
	}
	started, err := session.Manager{}.SpawnAll(s.Request)
	if err == nil && !started[0].Background {
		return stayWith(started...)
	}
	for _, info := range started {
		fmt.Fprintln(stdout, info.Name)
	}
	return err
}

func (s *spawnRun) printPlan() error {
	settings, dirs, err := loadSettingsFor(&s.Config, true)
	if err != nil {
		return err
	}
	plan, err := session.Manager{Dirs: dirs}.Plan(s.Request)
	if err != nil {
		return err
	}
	return printPlan(plan, settings)
}

func hasTerminal() bool { return term.IsTerminal(0) && term.IsTerminal(1) && term.IsTerminal(2) }

// afterStart prints a background session's name, or stays with the session.
func afterStart(info session.Info) error {
	if info.Background {
		fmt.Fprintln(stdout, info.Name)
		return nil
	}
	return stayWith(info)
}

// stayWith goes on as a new program, whose command line holds no prompt, hook or webhook.
func stayWith(started ...session.Info) error {
	argv := []string{os.Args[0], joinWord, fmt.Sprint("--quiet=", started[0].Quiet)}
	for _, info := range started {
		argv = append(argv, info.Name)
	}
	err := syscall.Exec(host.Self, argv, os.Environ())
	return fmt.Errorf("%s has started, but cannot be followed: %w", started[0].Name, err)
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume NAME...",
		Short: "Start ended sessions again, in their own clones",
		Long: `Starts an ended session again as it was spawned, with its config and its prompt
file read anew. It continues the conversation if that is recent and the brief
is unchanged. --prompt and --fresh hold once; other flags stay with the session.
With several names or --all, it prints each name and stays with none.`,
		Example: `  sylph-sbx resume --prompt "Now add a test" fix-login
  sylph-sbx resume --max-cost 10 fix-login
  sylph-sbx cron add back @reboot resume --all`,
	}
	var request config.Request
	config.AddResumeFlags(cmd.Flags(), &request)
	var step *int
	addStep(cmd, &step, "first put the work, and if the CLI can the conversation, back to step `N`")
	lost := func(_ session.Manager, info session.Info) bool { return info.State == store.Lost && info.Agent != "" }
	return onSessions(cmd, "every lost session, as after a reboot", lost, func(m session.Manager, picked picked) error {
		return picked.each(func(info session.Info) error {
			again := session.Again{Flags: request.Flags, Step: step, Terminal: hasTerminal(), Notice: notice}
			if picked.several {
				again.Terminal = info.Interactive // it waits in its tmux to be attached to
			}
			info, err := m.Resume(info.Name, again)
			if err != nil {
				return err
			}
			info.Background = info.Background || picked.several
			return afterStart(info)
		})
	})
}

func retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry NAME",
		Short: "Run an ended session's task again, as a new session",
		Long: `Runs an ended session's task again from the start: in the background, with a new
clone, a fresh conversation and a whole budget. It prints the new session's
name. The old session keeps its work.`,
	}
	return onSession(cmd, 0, func(m session.Manager, info session.Info, _ []string) error {
		info, err := m.Retry(info.Name)
		if err != nil {
			return err
		}
		return afterStart(info)
	})
}

func superviseCommand() *cobra.Command {
	return &cobra.Command{Use: session.SuperviseWord, RunE: func(*cobra.Command, []string) error { return supervise.Run() }}
}
