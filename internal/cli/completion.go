package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
)

// A wordSource lists the words that may stand in one place of a command line.
type wordSource func(*config.Settings, store.Dirs) ([]string, error)

// addCompletions teaches a tree of commands the names that only this user's
// config and state know.
func addCompletions(root *cobra.Command) {
	arguments, flags := argumentWords(), flagWords()
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if sources, ok := arguments[strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")]; ok {
			cmd.ValidArgsFunction = completeArguments(sources)
		}
		for name, source := range flags {
			_ = cmd.RegisterFlagCompletionFunc(name, source.complete) // it fails if cmd has no such flag
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(root)
}

// argumentWords has a source for each leading argument of a command.
func argumentWords() map[string][]wordSource {
	arguments := map[string][]wordSource{
		"spawn":       {agentWords},
		"action run":  {actionWords, sessionWords},
		"volume path": {volumeWords("")},
		"volume rm":   {volumeWords("")},
	}
	for _, command := range []string{"allow", "attach", "cost", "diff", "handoff", "inbox ack", "logs", "output",
		"resume", "retry", "rm", "status", "stop", "summary", "wait"} {
		arguments[command] = []wordSource{sessionWords}
	}
	return arguments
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
		"enforce":     fixedWords(config.EnforceAuto, config.EnforceSystemd, config.EnforceWatchdog, config.EnforceOff),
	}
}

func completeArguments(sources []wordSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(sources) {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return sources[len(args)].complete(cmd, args, prefix)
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
	names := slices.AppendSeq([]string{"claude", "codex", "shell"}, maps.Keys(s.Agents))
	slices.Sort(names)
	return slices.Compact(names), nil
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
