package cli

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/pipeline"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
	"sylph-sbx/overlay"
)

// checkScheduled finds today what would fail a command tonight, and returns the
// variables from which it takes secrets. A fault in its words or in the config is
// an error. What the host lacks may come in time, and is a warning.
func checkScheduled(args []string) (needs []string, err error) {
	cmd, rest, word := rootCommand(), args, ""
	if build := commands()[args[0]]; build != nil {
		if cmd, rest, err = build().Find(args[1:]); err != nil {
			return nil, err
		}
		word = cmd.CommandPath()
	}
	if err := cmd.ParseFlags(rest); errors.Is(err, pflag.ErrHelp) {
		return nil, errors.New("it would only print help") // cobra would answer ErrHelp with ours
	} else if err != nil {
		return nil, err
	}
	words := cmd.Flags().Args()
	if err := cmd.ValidateArgs(words); err != nil {
		return nil, err
	}
	switch word {
	case "":
		return checkCommand(rest[:len(rest)-len(words)], words)
	case "pipeline":
		return checkPipeline(rest)
	case "spawn", "run":
		return checkSession(word, rest, words)
	}
	return nil, nil
}

func warnOfFailure(err error) {
	if err != nil {
		complain(fmt.Errorf("warning: it would fail now: %w", err))
	}
}

// requestOf reads flags that are known to be valid.
func requestOf(args []string) (request config.Request, agentName string, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&agentName, "agent", "", "")
	config.AddRunFlags(flags, &request)
	config.AddSessionFlags(flags, &request)
	err = flags.Parse(args)
	return request, agentName, err
}

func checkCommand(flags, argv []string) ([]string, error) {
	request, _, err := requestOf(flags)
	if err != nil || len(argv) == 0 {
		return nil, err
	}
	settings, dirs, err := loadSettings(&request)
	if err != nil {
		return nil, err
	}
	planned, err := policy.Resolve(policy.Request{Host: host.Read(), Settings: settings, Dirs: dirs, Argv: argv, Dir: request.Dir})
	if err == nil {
		_, err = planned.View()
	}
	warnOfFailure(err)
	if _, err := exec.LookPath(argv[0]); err != nil && settings.Image+settings.Rootfs == "" {
		notice(fmt.Sprintf("warning: %q is no subcommand, and no program on this host%s",
			argv[0], text.Suggest(argv[0], slices.Sorted(maps.Keys(commands())))))
	}
	settings.Session.Repos = nil // a command clones none
	if agent.IsProgram(argv[0]) {
		return secretVariables(argv[0], settings)
	}
	return passedVariables(settings), nil
}

func checkSession(word string, args, words []string) ([]string, error) {
	request, agentName, err := requestOf(args)
	if err != nil {
		return nil, err
	}
	if word == "run" {
		request.Flags = append(runArguments(words), request.Flags...)
	} else if len(words) > 0 {
		agentName = words[0]
	}
	settings, dirs, err := loadSettings(&request)
	if err != nil {
		return nil, err
	}
	needs, err := secretVariables(session.AgentFor(agentName, settings), settings)
	if err != nil {
		return nil, err
	}
	_, err = session.Manager{Dirs: dirs}.Plan(session.Request{Config: request, Agent: agentName})
	warnOfFailure(err)
	if asked := settings.Session; asked.Name != "" && asked.PromptFile == "" && asked.Workspace.Name == "" {
		notice(fmt.Sprintf("warning: each run after the first will find the name %s taken; leave out --name", asked.Name))
	}
	return needs, nil
}

func checkPipeline(args []string) (needs []string, err error) {
	var options pipelineOptions
	cmd := &cobra.Command{}
	options.addRunFlags(cmd.Flags())
	if err := cmd.ParseFlags(args); err != nil {
		return nil, err
	}
	plan, dirs, err := options.load(cmd.Flags().Arg(0))
	if errors.Is(err, pipeline.ErrNotFound) {
		notice("warning: " + err.Error() + "; create it before the first run")
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	warnOfFailure(plan.Preflight(dirs))
	file, _ := filepath.Abs(plan.File)
	if project, ok := host.Project(plan.Dir); ok && overlay.Within(project, file) {
		notice(fmt.Sprintf("warning: a job in this project can rewrite %s, and so run commands on the host; "+
			"keep it in the folder that pipeline create uses", text.Path(plan.File)))
	}
	for _, step := range plan.Steps {
		settings, err := config.Load(plan.Config(step))
		if err != nil {
			return nil, err
		}
		more, err := secretVariables(step.Agent, settings)
		if err != nil {
			return nil, err
		}
		needs = append(needs, more...)
	}
	return needs, nil
}

func secretVariables(agentName string, settings *config.Settings) (needs []string, err error) {
	a, err := agent.Find(agentName, settings)
	if err != nil {
		return nil, err
	}
	if key := a.Key(); key.File == "" && key.Env != "" {
		needs = append(needs, key.Env)
	}
	return append(needs, passedVariables(settings)...), nil
}

func passedVariables(settings *config.Settings) (needs []string) {
	if settings.SSH || slices.ContainsFunc(settings.Session.Repos, workspace.UsesSSH) {
		needs = append(needs, "SSH_AUTH_SOCK")
	}
	for _, variable := range settings.Env {
		if !variable.Literal {
			needs = append(needs, variable.Name)
		}
	}
	return needs
}
