package agent

import (
	"maps"
	"slices"

	"sylph-sbx/internal/config"
)

// Names lists the built-in agents and those that the config defines, sorted.
func Names(settings *config.Settings) []string {
	names := slices.AppendSeq([]string{"claude", "codex", "shell"}, maps.Keys(settings.Agents))
	slices.Sort(names)
	return slices.Compact(names)
}

// IsProgram reports whether a plain run of that program is a run of an agent.
func IsProgram(name string) bool { return name == "claude" || name == "codex" }
