package agent

import (
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
)

// Default is the agent that runs if none is named.
const Default = "claude"

// script is the built-in agent whose prompt is a shell script.
const script = "shell"

// vendors is the table of the CLIs that we know. A new one is a row here and a
// file beside claude.go.
func vendors() map[string]func() *vendor {
	return map[string]func() *vendor{Default: claude, "codex": codex}
}

// vendor is what is particular to one maker's CLI.
type vendor struct {
	install     string                                            // the command that installs it
	folderEnv   string                                            // the variable that names its folder, which is else ~/.NAME
	api         api                                               // what its key is for
	transcripts string                                            // a pattern below the state folder; names end in ID.jsonl
	rewind      func(transcript io.Reader, at time.Time) []string // nil if the CLI cannot
	tipsHost    string                                            // what its terminal interface asks for news, with no way to turn that off
	// readSetup finds what the user has set up on the host.
	readSetup func(*setup)
	// connect returns the options and variables of every start. It takes the
	// user's own arguments, since some of those would undo ours, and returns the rest.
	connect func(a *Agent, t Turn, own []string) (options, rest, env []string, err error)
	// arguments places the options in the command line of a session's turn.
	arguments func(t Turn, options []string) []string
	// seed answers the questions of a first interactive start. It may be nil.
	seed  func(state stateFolder, t Turn) error
	parse func(line []byte) (event, bool)
	// encode writes a message for the stdin of a headless turn. It is nil if that takes only a prompt.
	encode func(m Message, now bool) []byte
	entry  func(line []byte) Entry // reads a line of a transcript
}

// api is the service that a vendor's key opens.
type api struct {
	upstream    string   // with the version that the endpoints' paths lack
	upstreamEnv string   // the vendor's own variable for another upstream
	keyEnv      []string // the first that is set wins
	routeEnv    []string // its variables for services that the gateway cannot stand before
	caEnv       string   // its variable for a private certificate authority
	headersEnv  string   // and for more headers, a line each
	keyHint     string
	endpoints   []gateway.Endpoint

	login         string   // the file that an interactive login leaves
	loginHosts    []string // what the CLI reaches with such a login
	loginUpstream string   // where a login's token goes
	parseLogin    func([]byte) (gateway.Token, error)
	renewal       Renewal // zero if no way is documented
	subscription  string  // the prefix of a subscription's token, if there is one
}

// Names lists the built-in agents and those that the config defines, sorted.
func Names(settings *config.Settings) []string {
	names := slices.AppendSeq(append(vendorNames(), script), maps.Keys(settings.Agents))
	slices.Sort(names)
	return slices.Compact(names)
}

func vendorNames() []string { return slices.Sorted(maps.Keys(vendors())) }

// Metered names the agents whose cost is known, for a message.
func Metered() string { return strings.Join(vendorNames(), " and ") }

// IsProgram reports whether a plain run of that program is a run of an agent.
func IsProgram(name string) bool { return vendors()[name] != nil }

// IsScript reports whether that agent's prompt is a shell script: nothing may
// be added to it, and it spends nothing.
func IsScript(name string) bool { return name == script }
