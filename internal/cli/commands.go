package cli

import (
	"github.com/spf13/cobra"

	"sylph-sbx/internal/pipeline"
	"sylph-sbx/internal/schedule"
	"sylph-sbx/internal/session"
)

// unusedWords are reserved, so that giving them a meaning breaks no script.
var unusedWords = []string{
	"cancel",
}

// commandTable maps a first word to its command, which is built only when it is called.
type commandTable map[string]func() *cobra.Command

func commands() commandTable {
	return commandTable{
		"action":     actionCommand,
		"agent":      agentCommand,
		"allow":      allowCommand,
		"apply":      applyCommand,
		"attach":     attachCommand,
		"clean":      cleanCommand,
		"completion": completionCommand,
		"config":     configCommand,
		"cost":       costCommand,
		"cron":       cronCommand,
		"diff":       diffCommand,
		"discard":    discardCommand,
		"doctor":     doctorCommand,
		"explain":    explainCommand,
		"handoff":    handoffCommand,
		"image":      func() *cobra.Command { return imageCommand(nil) },
		"inbox":      inboxCommand,
		"list":       listCommand,
		"logs":       logsCommand,
		"output":     outputCommand,
		"pause":      pauseCommand,
		"peek":       peekCommand,
		"pipeline":   pipelineCommand,
		"pr":         prCommand,
		"ps":         psCommand,
		"resize":     resizeCommand,
		"resume":     resumeCommand,
		"retry":      retryCommand,
		"rm":         rmCommand,
		"run":        runCommand,
		"server":     serverCommand,
		"spawn":      spawnCommand,
		"status":     statusCommand,
		"steer":      steerCommand,
		"stop":       stopCommand,
		"summary":    summaryCommand,
		"timeline":   timelineCommand,
		"trust":      trustCommand,
		"tui":        tuiCommand,
		"unpause":    unpauseCommand,
		"version":    versionCommand,
		"volume":     volumeCommand,
		"wait":       waitCommand,

		// These are for sylph-sbx's own use. They start with "--", and stay out of the help.
		"--connect":           connectCommand,
		joinWord:              joinCommand,
		pipeline.RunWord:      detachedPipelineCommand,
		schedule.CommandWord:  scheduledCommand,
		schedule.FireWord:     fireCommand,
		session.SuperviseWord: superviseCommand,
	}
}
