package policy

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
)

// ownDaemons are parts of the command lines of what tools leave running to speed
// up their next run, and start again unasked.
var ownDaemons = []string{
	"GradleDaemon", "org.gradle.", "KotlinCompileDaemon", "mvnd", "sccache", "VBCSCompiler", "MSBuild", "bazel", "watchman",
	"** telemetry **", "maintenance\x00run", "gc\x00--auto", "fsmonitor--daemon", "credential-cache", "gpg-agent", "dirmngr",
	"keyboxd", "[mux]", "dbus-daemon", "adb\x00-L", "esbuild", "turbo", "nx/src/daemon", "crashpad",
}

// lastMoment lets a process end that was about to, such as the reader of a pipe.
const lastMoment = 100 * time.Millisecond

// leftRunning names the processes that the end of the sandbox will kill.
func leftRunning(root *os.Root) []plan.Note {
	names := stragglers(root)
	for waited := time.Millisecond; len(names) > 0 && waited < lastMoment; waited *= 2 {
		time.Sleep(waited)
		names = stragglers(root)
	}
	if len(names) == 0 {
		return nil
	}
	return []plan.Note{plan.Noticef("ended with the job, which left it running: %s; keep a server in the foreground, or start it in the job that uses it",
		text.Some(names, maxNamed, strings.TrimSpace, ", "))}
}

func stragglers(root *os.Root) (names []string) {
	for _, pid := range namesIn(root, "/proc") {
		if number, _ := strconv.Atoi(pid); number <= 1 {
			continue
		}
		line, _ := root.ReadFile("proc/" + pid + "/cmdline") // empty once it has exited
		if len(line) == 0 || slices.ContainsFunc(ownDaemons, func(part string) bool { return bytes.Contains(line, []byte(part)) }) {
			continue
		}
		if name, _ := root.ReadFile("proc/" + pid + "/comm"); !slices.Contains(names, string(name)) {
			names = append(names, string(name))
		}
	}
	return names
}
