// Package agent knows how each coding agent is started, where it keeps its
// conversations, and how to read what it prints. It starts nothing itself.
//
// An agent's output and its state folder are hostile input.
package agent

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/text"
)

// Agent is a built-in agent or one that the config defines.
type Agent struct {
	Name      string
	config    config.Agent
	settings  *config.Settings
	checkouts []string
	vendor    *vendor // nil for shell and for agents from the config
	found     *setup  // see setup()
}

// Find returns the agent of that name. It gets what the user has set up for the checkouts too.
func Find(name string, settings *config.Settings, checkouts ...string) (*Agent, error) {
	a := &Agent{Name: name, config: settings.Agents[name], settings: settings, checkouts: checkouts}
	if known := vendors()[name]; known != nil {
		a.vendor = known()
	} else if !IsScript(name) && len(a.config.Command) == 0 {
		known := slices.DeleteFunc(Names(settings), func(other string) bool { return other == name })
		return nil, text.Hint(fmt.Errorf("unknown agent %q%s", name, text.Suggest(name, known)),
			"use %s or %s, or set command under [agents.NAME]", strings.Join(vendorNames(), ", "), script)
	}
	return a, nil
}

// Converses reports whether the agent can continue an earlier conversation.
func (a *Agent) Converses() bool { return a.vendor != nil }

// FetchesTips reports whether an interactive turn tries HOST:PORT by itself, and
// works as well when that is refused.
func (a *Agent) FetchesTips(host string) bool { return a.vendor != nil && host == a.vendor.tipsHost }

// Turn is one start of an agent.
type Turn struct {
	State       string   // the state folder on the host; it serves one turn at a time
	Dir         string   // where the agent starts, inside
	Project     string   // Dir on the host
	Args        []string // for the CLI, after those of the config
	Prompt      string
	Model       string
	Resume      string // the conversation to continue
	Interactive bool
	API         *gateway.Model // the one that the job was started with, or nil
	URL         string         // where the job reaches API
}

// Command starts a turn inside the sandbox.
type Command struct {
	Argv  []string
	Env   []string
	Stdin io.Reader // nil for an interactive turn
}

// Prepare readies the state folder for a session's turn and returns its command.
// The prompt is in no argument, where every user of the host could read it.
func (a *Agent) Prepare(t Turn) (Command, error) {
	if t.Resume != "" && !isConversation(t.Resume) {
		return Command{}, fmt.Errorf("cannot resume %q: it names no conversation; use --fresh", t.Resume)
	}
	program, err := a.program()
	if err != nil {
		return Command{}, err
	}
	if err := a.Seed(t); err != nil {
		return Command{}, err
	}
	c := Command{Argv: program.argv, Env: []string{"SYLPH_PROMPT_FILE=" + promptPath}}
	stdin, own := t.Prompt, slices.Concat(a.config.Args, t.Args)
	switch {
	case a.vendor != nil:
		options, rest, env, err := a.connect(t, own)
		if err != nil {
			return Command{}, err
		}
		c.Env = append(c.Env, env...)
		if t.Model != "" {
			options = append(options, "--model="+t.Model)
		}
		if a.vendor.encode != nil {
			stdin = string(a.vendor.encode(NewMessage(t.Prompt), false))
		}
		c.Argv = append(c.Argv, a.vendor.arguments(t, append(options, rest...))...)
		if t.Interactive && t.Prompt != "" {
			c.Argv = append(c.Argv, "--", "Your task is in "+promptPath+". Read it and carry it out.")
		}
	case IsScript(a.Name):
		// As a file, the script cannot be eaten by a command that reads stdin.
		stdin = ""
		c.Argv = append(c.Argv, own...)
		if t.Prompt != "" || !t.Interactive {
			c.Argv = append(c.Argv, promptPath)
		}
	default:
		c.Argv = append(c.Argv, own...)
		c.Env = append(c.Env, "SYLPH_MODEL="+t.Model, "SYLPH_AGENT_STATE="+statePath)
	}
	if !t.Interactive {
		c.Stdin = strings.NewReader(stdin)
	}
	return c, nil
}

// Direct returns the command for a vendor's CLI with arguments of the user's
// own, and only the options added that lead it to its state and its API.
func (a *Agent) Direct(t Turn, args []string) (Command, error) {
	program, err := a.program()
	if err != nil {
		return Command{}, err
	}
	options, rest, env, err := a.connect(t, slices.Concat(a.config.Args, args))
	return Command{Argv: slices.Concat(program.argv, options, rest), Env: env}, err
}

func (a *Agent) connect(t Turn, own []string) (options, rest, env []string, err error) {
	options, rest, env, err = a.vendor.connect(a, t, own)
	return options, rest, append(env, a.vendor.folderEnv+"="+statePath), err
}

// takeOption removes each use of an option from args, and returns its values.
func takeOption(args []string, long, short string) (values, rest []string) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return values, append(rest, args[i:]...)
		case (arg == long || short != "" && arg == short) && i+1 < len(args):
			i++
			values = append(values, args[i])
		case strings.HasPrefix(arg, long+"="):
			values = append(values, arg[len(long)+1:])
		case short != "" && strings.HasPrefix(arg, short) && arg != short:
			values = append(values, strings.TrimPrefix(arg[len(short):], "="))
		default:
			rest = append(rest, arg)
		}
	}
	return values, rest
}

// offGateway refuses what would send the agent's requests elsewhere, unmetered.
func (a *Agent) offGateway(what string) error {
	return text.Hint(fmt.Errorf("%s would take %s off the gateway, which holds its key and meters its cost", text.Line(what, shownWidth), a.Name),
		"for another provider, set base-url and credential-env under [agents.%s]", a.Name)
}

// Seed readies the state folder for a turn. Prepare includes it.
func (a *Agent) Seed(t Turn) error {
	state, err := openState(t.State)
	if err != nil {
		return err
	}
	defer state.Close()
	err = a.readSetup().install(state)
	if err == nil && a.vendor != nil && a.vendor.seed != nil && t.Interactive {
		err = a.vendor.seed(state, t)
	}
	// A resumed conversation may still refer to the last prompt's file.
	if err == nil && (t.Prompt != "" || !t.Interactive) {
		err = state.write(promptName, []byte(t.Prompt))
	}
	if err != nil {
		return fmt.Errorf("cannot prepare the state of %s in %s: %w", a.Name, text.Path(t.State), err)
	}
	return nil
}
