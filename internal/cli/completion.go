package cli

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script; the packages install these",
		Example: `  source <(sylph-sbx completion bash)     in ~/.bashrc
  source <(sylph-sbx completion zsh)      in ~/.zshrc, after compinit
  sylph-sbx completion fish | source      in config.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(takes(1, 1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(os.Stdout, true)
			case "zsh":
				return cmd.Root().GenZshCompletion(os.Stdout)
			}
			return cmd.Root().GenFishCompletion(os.Stdout, true)
		},
	}
}

// A wordSource lists the words that may stand in one place of a command line.
type wordSource func(*config.Settings, store.Dirs) ([]string, error)

// addCompletions teaches a tree of commands the values of their flags, and the
// names that only this user's config and state know.
func addCompletions(cmd *cobra.Command) {
	for name, source := range flagWords() {
		_ = cmd.RegisterFlagCompletionFunc(name, source.complete) // it fails if cmd has no such flag
	}
	_ = cmd.RegisterFlagCompletionFunc("image", completeImages)
	if sources := argumentWords(strings.TrimPrefix(cmd.CommandPath(), "sylph-sbx ")); sources != nil {
		cmd.ValidArgs, cmd.ValidArgsFunction = nil, completeArguments(sources)
	}
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

func flagWords() map[string]wordSource {
	return map[string]wordSource{
		"profile":     profileWords,
		"credential":  credentialWords,
		"volume":      volumeWords(":"),
		"workspace":   volumeWords(""),
		"agent-state": volumeWords(""),
		"net":         fixedWords(config.NetHost, config.NetPublic, config.NetAllowlist, config.NetNone),
		"git":         fixedWords(config.GitProtected, config.GitReadOnly, config.GitWritable),
		"pace":        fixedWords("on", "off"),
		"pull":        fixedWords("missing", "always", "never"),
		"allow":       fixedWords(config.AllFeatures()...),
		"enforce":     fixedWords(config.EnforceAuto, config.EnforceSystemd, config.EnforceWatchdog, config.EnforceOff),
	}
}

// argumentWords returns a source for each leading argument of a command.
func argumentWords(command string) []wordSource {
	switch command {
	case "spawn":
		return []wordSource{agentWords}
	case "action run":
		return []wordSource{actionWords, sessionWords}
	case "volume path", "volume rm":
		return []wordSource{volumeWords("")}
	case "agent compare", "agent steps", "allow", "attach", "cost", "handoff", "inbox ack", "logs", "output", "pause", "peek",
		"pr", "resize", "resume", "retry", "rm", "status", "steer", "stop", "summary", "timeline", "unpause", "wait":
		return []wordSource{sessionWords}
	}
	return nil
}

func completeArguments(sources []wordSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(sources) && !strings.HasSuffix(cmd.Use, "...") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return sources[min(len(args), len(sources)-1)].complete(cmd, args, prefix)
	}
}

func (source wordSource) complete(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	settings, dirs, err := loadSettings(&config.Request{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	words, err := source(settings, dirs)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
	if len(words) > 0 && strings.HasSuffix(words[0], ":") { // the rest is still to be typed
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

func profileWords(s *config.Settings, _ store.Dirs) ([]string, error) { return s.Profiles, nil }

func sessionWords(_ *config.Settings, dirs store.Dirs) ([]string, error) { return dirs.SessionNames() }

func credentialWords(s *config.Settings, _ store.Dirs) ([]string, error) {
	return slices.Sorted(maps.Keys(s.Credentials)), nil
}

func actionWords(s *config.Settings, _ store.Dirs) ([]string, error) {
	return slices.Sorted(maps.Keys(s.Actions)), nil
}

func agentWords(s *config.Settings, _ store.Dirs) ([]string, error) {
	return agent.Names(s), nil
}

func volumeWords(suffix string) wordSource {
	return func(_ *config.Settings, dirs store.Dirs) ([]string, error) {
		names, err := dirs.VolumeNames()
		for i := range names {
			names[i] += suffix
		}
		return names, err
	}
}

func fixedWords[Word ~string](values ...Word) wordSource {
	return func(*config.Settings, store.Dirs) (words []string, _ error) {
		for _, value := range values {
			words = append(words, string(value))
		}
		return words, nil
	}
}
