package config

import (
	"strings"
	"time"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// Settings is the result of all layers. A zero field was set by none of them,
// and takes the default that its user knows.
type Settings struct {
	Profile string
	DataDir string
	Quiet   bool

	Memory     Size
	CPUs       float64
	Tasks      int
	Shm        Size
	Pace       Pace
	MinFree    *int64 // 0 is no floor
	Timeout    time.Duration
	Enforce    Enforce
	Queue      *bool
	Budget     Budget
	Locks      []string
	ShareLocks []string
	CapsOnly   bool
	Unconfined []string // under CapsOnly, the keys in force that would have confined the job

	Mode       Mode
	Binds      []Bind // ro and rw together, weakest layer first
	Masks      []Path
	NeverMount []Path
	Volumes    []Volume
	Secrets    []Bind
	Env        []EnvVar
	EnvFiles   []Path
	Project    Bind
	Chdir      string
	Git        GitMode
	Allow      []Feature
	Why        bool
	Cow        Cow
	CowCopy    bool
	Image      string
	Rootfs     string

	Net            NetMode
	AllowHosts     []string
	UseCredentials []string
	Publish        []PortPair
	HostPorts      []uint16
	SSH            bool

	Session Session

	Agents      map[string]Agent
	Bare        bool // an agent starts without the user's own set-up
	Credentials map[string]Credential
	Prices      map[string]Price
	Actions     map[string]Action
	Presets     map[string]Preset

	// Files configure this job or a later one, or would if they existed.
	Files []File
	// Notices are for the user, such as that a project file was ignored.
	Notices []string
	// Refusal says why no job may start with these settings. A query may go on.
	Refusal error
	// Profiles are the names of all profiles, sorted.
	Profiles []string
	Named    Named

	inForce []*entry
}

// File is a config file and what became of it.
type File struct {
	Path  string    `json:"path"`
	Layer Layer     `json:"layer"`
	State FileState `json:"state"`
}

// Layer is the part that a file plays.
type Layer string

// The layers that are files, weakest first.
const (
	LayerConfig  Layer = "config"
	LayerExtra   Layer = "extra-config"
	LayerProject Layer = "project"
)

// FileState says whether a file counts, or why not.
type FileState string

// The states of a File.
const (
	FileLoaded    FileState = "loaded"
	FileAbsent    FileState = "absent"
	FileUntrusted FileState = "untrusted"
	FileSkipped   FileState = "skipped" // by --config or --no-config
)

// Session holds the keys of spawn.
type Session struct {
	Agent       string // what run starts
	Background  bool
	Name        string
	Repos       []string
	Branch      string
	Here        bool
	Setup       Secret
	Prompt      Secret
	PromptFile  string
	Model       string
	MaxCost     float64
	Verify      Secret
	Attempts    int
	Protect     []string // clean paths below the agent's starting folder
	Count       int
	Workspace   Volume // Dest may be empty
	AgentState  string
	Loop        time.Duration
	Fresh       bool
	OnExit      Secret
	OnComplete  Secret
	OnFail      Secret
	HookTimeout *time.Duration
	Notify      []Secret // each entry as typed; it may hold several targets
}

// Budget caps all jobs together.
type Budget struct {
	Memory Size
	CPUs   float64
}

// Path is a host path with ~ expanded. One from a flag is absolute; a relative
// one from a file starts at the project.
type Path struct {
	Path     string
	Optional bool
	Origin   string // the flag, or the key with its file and line
}

// Bind shows Source at Dest, or at its own path when Dest is empty. Source
// follows the rules of Path.
type Bind struct {
	Source   string
	Dest     string
	Writable bool
	Optional bool
	Origin   string
	Flag     bool // it was typed on the command line
}

// Volume is a named, persistent folder and its place in the sandbox.
type Volume struct {
	Name     string
	Dest     string
	ReadOnly bool
}

// perProject in a volume's name stands for the job's project.
const perProject = "{project}"

// In returns the volume that a job of that project gets.
func (v Volume) In(project string) Volume {
	key := strings.Join(strings.FieldsFunc(store.ProjectKey(project), text.NotInName), "-")
	v.Name = strings.ReplaceAll(v.Name, perProject, strings.TrimLeft(key[max(0, len(key)-maxProjectKey):], ".-"))
	return v
}

// maxProjectKey keeps the hash at the key's end, and leaves room in a name.
const maxProjectKey = 32

// EnvVar sets Name to Value if Literal, else passes on the host's value. A
// Name that ends in * stands for every host variable with that prefix.
type EnvVar struct {
	Name    string
	Value   Secret
	Literal bool
}

// Cow asks for a copy-on-write project, in the layer of the run Name if set.
type Cow struct {
	Enabled bool
	Name    string
}

// PortPair shows the job's port Job at the host's port Host.
type PortPair struct{ Host, Job uint16 }

// Agent configures a built-in agent, or defines one by Command.
type Agent struct {
	Command        []string
	Args           []string
	CredentialFile string
	CredentialEnv  string
	BaseURL        string
}

// Credential is a secret that the gateway adds to requests for URL.
type Credential struct {
	URL    string
	File   string
	Auth   string // "bearer", "basic" or "header"; empty follows the file's form
	Header string
	User   string

	// Push and Requests are nil where there is no rule, and empty where nothing is allowed.
	Push, Requests []string
}

// Price is in USD per million tokens.
type Price struct {
	Input, Output         float64
	CacheRead, CacheWrite *float64 // nil if left out
}

// Action is a named command for a session's sandbox.
type Action struct{ Command, Description string }

// Preset is a toolchain of the user's. Its paths are absolute.
type Preset struct {
	Commands, Markers          []string // what calls for it
	Pass                       []string // NAME or PREFIX*
	ReadOnly, Settings, Caches []string
}

// Pace says whether a job is slowed near its memory cap.
type Pace string

// The values of pace.
const (
	PaceOn  Pace = "on"
	PaceOff Pace = "off"
)

// Enforce says what holds the caps.
type Enforce string

// The values of enforce.
const (
	EnforceAuto     Enforce = "auto"
	EnforceSystemd  Enforce = "systemd"
	EnforceWatchdog Enforce = "watchdog"
	EnforceOff      Enforce = "off"
)

// Mode says whether the host is hidden or visible unless a rule says otherwise.
type Mode string

// The values of mode.
const (
	Whitelist Mode = "whitelist"
	Blacklist Mode = "blacklist"
)

// GitMode says how much of a checkout's git folder a job may write.
type GitMode string

// The values of git.
const (
	GitProtected GitMode = "protected"
	GitReadOnly  GitMode = "read-only"
	GitWritable  GitMode = "writable"
)

// NetMode says what a job may reach.
type NetMode string

// The values of net.
const (
	NetHost      NetMode = "host"
	NetPublic    NetMode = "public"
	NetAllowlist NetMode = "allowlist"
	NetNone      NetMode = "none"
)

// Feature is something that a sandbox withholds unless asked.
type Feature string

// The values of allow.
const (
	AllowUserns  Feature = "userns"
	AllowPtrace  Feature = "ptrace"
	Allow32Bit   Feature = "32bit"
	AllowGPU     Feature = "gpu"
	AllowKVM     Feature = "kvm"
	AllowDisplay Feature = "display"
	AllowAudio   Feature = "audio"
)

// AllFeatures lists them.
func AllFeatures() []Feature {
	return []Feature{AllowUserns, AllowPtrace, Allow32Bit, AllowGPU, AllowKVM, AllowDisplay, AllowAudio}
}

// Size is a number of bytes, or a share of the host's memory.
type Size struct {
	Bytes   int64
	Percent float64
}

// Of returns the size in bytes on a host with that much memory.
func (s Size) Of(memory int64) int64 {
	return s.Bytes + int64(float64(memory)*s.Percent/100)
}
