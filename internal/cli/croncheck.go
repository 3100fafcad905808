package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/pipeline"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/workspace"
)

// checkScheduled finds today what would fail a command tonight, and returns the
// variables from which it takes secrets.
func checkScheduled(args []string) (needs []string, err error) {
	cmd, rest, word := rootCommand(), args, ""
	if build := commands[args[0]]; build != nil {
		if cmd, rest, err = build().Find(args[1:]); err != nil {
			return nil, err
		}
		word = cmd.CommandPath()
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return nil, err
	}
	words := cmd.Flags().Args()
	if err := cmd.ValidateArgs(words); err != nil {
		return nil, err
	}
	switch word {
	case "pipeline":
		return pipelineNeeds(rest)
	case "", "spawn", "run":
		return runNeeds(word, rest, words)
	}
	return nil, nil
}

func runNeeds(word string, args, words []string) ([]string, error) {
	var request config.Request
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetInterspersed(word != "")
	flags.Bool("dry-run", false, "")
	flags.ParseErrorsAllowlist.UnknownFlags = true
	config.AddRunFlags(flags, &request)
	config.AddSessionFlags(flags, &request)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	settings, _, err := loadSettings(&request)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(settings.Session.Agent, session.DefaultAgent)
	switch {
	case len(words) == 0:
	case word == "run":
		settings.Session.Repos = append(settings.Session.Repos, words[:len(words)-1]...)
	case word == "spawn", slices.Contains([]string{"claude", "codex"}, words[0]):
		name = words[0]
	default:
		name, settings.Session.Repos = "shell", nil
		if _, err := exec.LookPath(words[0]); err != nil && settings.Image+settings.Rootfs == "" {
			notice(fmt.Sprintf("warning: %q is no subcommand, and no program on this host%s",
				words[0], text.Suggest(words[0], slices.Sorted(maps.Keys(commands)))))
		}
	}
	return secretVariables(name, settings)
}

func pipelineNeeds(args []string) (needs []string, err error) {
	var options pipelineOptions
	cmd := &cobra.Command{}
	options.addRunFlags(cmd.Flags())
	if err := cmd.ParseFlags(args); err != nil {
		return nil, err
	}
	var plan *pipeline.Plan
	if plan, _, err = options.load(cmd.Flags().Arg(0)); errors.Is(err, pipeline.ErrNotFound) {
		notice("warning: " + err.Error() + "; create it before the first run")
		return nil, nil
	} else if err != nil {
		return nil, err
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
	slices.Sort(needs)
	return slices.Compact(needs), nil
}

func secretVariables(agentName string, settings *config.Settings) (needs []string, err error) {
	a, err := agent.Find(agentName, settings)
	if err != nil {
		return nil, err
	}
	if _, err := a.Model(); err != nil && settings.Session.AgentState == "" {
		complain(fmt.Errorf("warning: %w", err))
	}
	if key := a.Key(); key.File == "" && key.Env != "" {
		needs = append(needs, key.Env)
	}
	if settings.SSH || slices.ContainsFunc(settings.Session.Repos, workspace.UsesSSH) {
		needs = append(needs, "SSH_AUTH_SOCK")
	}
	for _, variable := range settings.Env {
		if !variable.Literal {
			needs = append(needs, variable.Name)
		}
	}
	return needs, nil
}
