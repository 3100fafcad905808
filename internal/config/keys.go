package config

// A key is stated once, in this file. Its flag, its place in a file, its help,
// how it merges, how it is shown and how far it reaches all follow from that row.
// The zero value of each column is the strictest.
type key struct {
	name     string
	flag     string // empty: the key has no flag
	arg      string // the flag's argument in the help; empty for a switch
	help     string
	fallback string // the default, in words
	field
	rival    string // a key that this one replaces
	secret   bool   // the value is never shown
	flagOnly bool
	nest     Nesting
	bare     bool // it holds under caps-only too
	resume   bool // resume takes the flag: it may differ between a session's starts
}

// Nesting says what becomes of a flag that is given inside a sandbox.
type Nesting int

// The values of Nesting.
const (
	NestRefused Nesting = iota // it asks for confinement that a running sandbox cannot add
	NestHonoured
	NestIdle // it only lets more in, or sizes what exists already
)

// A field parses one value into its place in a Settings.
type field struct {
	set         func(entry) error
	shape       shape
	emptyCounts bool // [] is a value, and is set as one empty item
}

type shape int

const (
	scalar shape = iota // a later value replaces
	list                // later values are appended
	words               // a list that is replaced as a whole
)

func one[T any](place *T, parse func(entry) (T, error)) field {
	return field{shape: scalar, set: func(e entry) (err error) {
		*place, err = parse(e)
		return err
	}}
}

func many[T any](place *[]T, parse func(entry) (T, error)) field {
	return field{shape: list, set: func(e entry) error {
		value, err := parse(e)
		*place = append(*place, value)
		return err
	}}
}

// Keys that steer loading itself.
const (
	keyProfile  = "profile"
	keyExtends  = "extends"
	keyExtra    = "extra-config"
	keyConfig   = "config"
	keyNoConfig = "no-config"
	keyProject  = "project"
)

func runKeys(s *Settings) []key {
	return []key{
		{name: keyProfile, bare: true, flag: "profile", arg: "NAME", field: one(&s.Profile, parseText),
			help: "use a profile of the config"},
		{name: keyExtends, bare: true, field: one(new(string), parseName)},
		{name: keyConfig, bare: true, flag: "config", arg: "FILE", flagOnly: true, field: one(new(string), parseFixedPath),
			help: "read FILE in place of the usual config"},
		{name: keyNoConfig, bare: true, flag: "no-config", flagOnly: true, field: one(new(bool), parseBool),
			nest: NestHonoured,
			help: "read no config file"},
		{name: keyExtra, bare: true, field: one(new(string), parseFixedPath)},
		{name: "data-dir", bare: true, fallback: "the state folder", field: one(&s.DataDir, parseFixedPath)},
		{name: "quiet", bare: true, flag: "quiet", flagOnly: true, field: one(&s.Quiet, parseBool),
			nest: NestHonoured,
			help: "print no notices"},

		{name: "memory", bare: true, flag: "memory", arg: "SIZE", fallback: "half of RAM", field: one(&s.Memory, parseSize),
			nest: NestHonoured, resume: true,
			help: "cap memory, such as 7G or 25%; swap is always 0"},
		{name: "cpus", bare: true, flag: "cpus", arg: "N", fallback: "all but one", field: one(&s.CPUs, parseCPUs),
			nest: NestHonoured, resume: true,
			help: "cap CPUs, such as 6 or 0.5"},
		{name: "tasks", bare: true, flag: "tasks", arg: "N", fallback: "4096", field: one(&s.Tasks, parseCount),
			nest: NestHonoured,
			help: "cap processes and threads"},
		{name: "shm", flag: "shm", arg: "SIZE", fallback: "what the memory cap allows", field: one(&s.Shm, parseSize),
			nest: NestIdle,
			help: "size of /dev/shm"},
		{name: "pace", bare: true, flag: "pace", arg: "on|off", fallback: "on", field: one(&s.Pace, parsePace),
			nest: NestIdle, resume: true,
			help: "near the memory cap, hold newer steps back until older ones end"},
		{name: "min-free", bare: true, flag: "min-free", arg: "SIZE", fallback: "5% of a disk, at most 2G", field: one(&s.MinFree, parseFloor),
			resume: true,
			help:   "end the job before it takes a disk below SIZE free; 0 is off"},
		{name: "timeout", bare: true, flag: "timeout", arg: "TIME", field: one(&s.Timeout, parseDuration),
			resume: true,
			help:   "stop the job after TIME, such as 30m"},
		{name: "enforce", bare: true, flag: "enforce", arg: "MODE", fallback: "auto",
			field: one(&s.Enforce, oneOf(EnforceAuto, EnforceSystemd, EnforceWatchdog, EnforceOff)),
			nest:  NestHonoured,
			help:  "what holds the caps: auto, systemd, watchdog or off"},
		{name: "queue", bare: true, flag: "queue", field: one(&s.Queue, parseOptionalBool),
			nest: NestHonoured,
			help: "wait until the memory cap fits in the shared budget"},
		{name: "locks", bare: true, flag: "lock", arg: "NAME", field: many(&s.Locks, parseName),
			nest: NestHonoured,
			help: "wait for a lock and hold it while the job runs"},
		{name: "share-locks", flag: "share-lock", arg: "NAME", field: many(&s.ShareLocks, parseName),
			help: "let the job flock /run/sylph-sbx/locks/NAME"},
		{name: keyCapsOnly, bare: true, flag: "caps-only", field: one(&s.CapsOnly, parseBool),
			nest: NestIdle,
			help: "only the caps, queue and locks, with no sandbox: the real home, variables and process ids"},

		{name: "mode", fallback: "whitelist", field: one(&s.Mode, oneOf(Whitelist, Blacklist))},
		{name: "ro", flag: "ro", arg: "SRC[:DEST]", field: many(&s.Binds, parseBind),
			help: "show a host path, read-only"},
		{name: "rw", flag: "rw", arg: "SRC[:DEST]", field: many(&s.Binds, parseWritableBind),
			nest: NestIdle,
			help: "show a host path, writable"},
		{name: "mask", flag: "mask", arg: "PATH", field: many(&s.Masks, parseHidden),
			help: "hide a path or a pattern; absent is fine"},
		{name: "never-mount", field: many(&s.NeverMount, parseHidden)},
		{name: "volumes", flag: "volume", arg: "NAME:DEST[:ro]", field: many(&s.Volumes, parseVolume),
			help: "mount a named folder that lasts, made on first use; {project} in NAME gives each project its own"},
		{name: "secrets", flag: "secret", arg: "FILE[:DEST]", field: many(&s.Secrets, parseBind),
			help: "show a private file, read-only, in /run/secrets"},
		{name: "env", bare: true, flag: "env", arg: "NAME[=VALUE]", secret: true, field: many(&s.Env, parseEnv),
			nest: NestHonoured,
			help: "pass the host's NAME or PREFIX_*, or set a value. NAME=VALUE is in sylph-sbx's own " +
				"argv, which other users can read: for a secret use --env NAME"},
		{name: "env-files", bare: true, flag: "env-file", arg: "FILE", field: many(&s.EnvFiles, parsePath),
			nest: NestHonoured,
			help: "set variables from lines of NAME=VALUE"},
		{name: keyProject, flag: "project", arg: "DIR[:DEST]", fallback: "the checkout, else the current folder",
			field: one(&s.Project, parseWritableBind), help: "the writable folder"},
		{name: "chdir", bare: true, flag: "chdir", arg: "DIR", field: one(&s.Chdir, parseHomeText),
			nest: NestHonoured,
			help: "start in this folder of the sandbox"},
		{name: "git", flag: "git", arg: "MODE", fallback: "protected",
			field: one(&s.Git, oneOf(GitProtected, GitReadOnly, GitWritable)),
			help:  "the git folder: protected, read-only or writable"},
		{name: "allow", flag: "allow", arg: "FEATURE", field: features(&s.Allow),
			nest: NestIdle,
			help: "allow userns, ptrace, 32bit, gpu, kvm, display or audio"},
		{name: "why", flag: "why", field: one(&s.Why, parseBool),
			help: "then list what the command asked for and the sandbox kept from it, with the flags that let it in"},
		{name: "cow", flag: "cow", field: one(&s.Cow, parseCow),
			help: "keep writes to the project apart, for diff and apply; --cow=NAME carries on an earlier run"},
		{name: "cow-copy", flag: "cow-copy", field: one(&s.CowCopy, parseBool),
			help: "with --cow, copy the project in place of an overlay, which cannot rename a folder"},
		{name: "image", flag: "image", arg: "NAME", rival: "rootfs", field: one(&s.Image, parseText),
			help: "run on an image in place of the host's system"},
		{name: "rootfs", flag: "rootfs", arg: "DIR", rival: "image", field: one(&s.Rootfs, parseProjectPath),
			help: "run on an unpacked root file system"},

		{name: "net", flag: "net", arg: "MODE", fallback: "host; public for a session",
			field: one(&s.Net, oneOf(NetHost, NetPublic, NetAllowlist, NetNone)),
			nest:  NestHonoured,
			help:  "the network: host, public, allowlist or none"},
		{name: "allow-hosts", flag: "allow-host", arg: "HOST[:PORT]", field: many(&s.AllowHosts, parseText),
			resume: true,
			help:   "let the job reach a host, *.DOMAIN or @GROUP"},
		{name: "use-credentials", flag: "credential", arg: "NAME", field: many(&s.UseCredentials, parseName),
			nest: NestIdle,
			help: "grant one of the config's credentials"},
		{name: "publish", flag: "publish", arg: "PORT[:PORT]", field: many(&s.Publish, parsePortPair),
			nest: NestIdle,
			help: "show a port on the host's loopback; the host's comes first"},
		{name: "host-ports", flag: "host-port", arg: "PORT", field: many(&s.HostPorts, parsePort),
			nest: NestIdle,
			help: "let the job reach a port of the host's loopback"},
		{name: "ssh", flag: "ssh", field: one(&s.SSH, parseBool),
			nest: NestIdle,
			help: "let the job sign with the host's ssh agent"},
		{name: "bare", flag: "bare", field: one(&s.Bare, parseBool),
			help: "start an agent without your own instructions, skills, settings and MCP servers"},
	}
}

func sessionKeys(s *Session) []key {
	return []key{
		{name: "agent", field: one(&s.Agent, parseName)},
		{name: "background", flag: "background", field: one(&s.Background, parseBool),
			resume: true,
			help:   "print the session's name and return"},
		{name: "name", flag: "name", arg: "NAME", field: one(&s.Name, parseText),
			help: "name the session"},
		{name: "repos", flag: "repo", arg: "URL|PATH", field: many(&s.Repos, parseHomeText),
			help: "clone a repository into the session"},
		{name: "branch", flag: "branch", arg: "NAME", field: one(&s.Branch, parseText),
			help: "the branch to work on"},
		{name: "here", flag: "here", field: one(&s.Here, parseBool),
			help: "work on a view of this checkout as it is, with its edits and build output"},
		{name: "setup", flag: "setup", arg: "CMD", secret: true, field: one(&s.Setup, parseSecret),
			help: "run CMD once in a new work tree, before the agent"},
		{name: "prompt", flag: "prompt", arg: "TEXT", secret: true, rival: "prompt-file", field: one(&s.Prompt, parseSecret),
			resume: true,
			help:   "what the agent is to do"},
		{name: "prompt-file", flag: "prompt-file", arg: "FILE", rival: "prompt", field: one(&s.PromptFile, parseProjectPath),
			help: "read the prompt from FILE at each start"},
		{name: "model", flag: "model", arg: "NAME", field: one(&s.Model, parseText),
			resume: true,
			help:   "the agent's model"},
		{name: "max-cost", flag: "max-cost", arg: "USD", field: one(&s.MaxCost, parseBudgetUSD),
			resume: true,
			help:   "refuse the agent's requests once this is spent"},
		{name: "verify", flag: "verify", arg: "CMD", secret: true, field: one(&s.Verify, parseSecret),
			resume: true,
			help:   "check the work, and send the agent back if CMD fails"},
		{name: "attempts", flag: "attempts", arg: "N", fallback: "3", field: one(&s.Attempts, parseCount),
			resume: true,
			help:   "how often the agent may try to pass --verify"},
		{name: "protect", flag: "protect", arg: "PATH", field: many(&s.Protect, parseWorkPath),
			help: "--verify sees PATH as it was at the start, whatever the agent did"},
		{name: "count", flag: "count", arg: "N", field: one(&s.Count, parseCount),
			help: "start N sessions on the task, NAME-1 to NAME-N"},
		{name: "workspace", flag: "workspace", arg: "VOLUME[:DEST]", field: one(&s.Workspace, parseWorkspace),
			help: "keep the clone in a volume"},
		{name: "agent-state", flag: "agent-state", arg: "VOLUME", field: one(&s.AgentState, parseName),
			help: "keep the agent's conversations in a volume"},
		{name: "loop", flag: "loop", arg: "PAUSE", field: one(&s.Loop, parseDuration),
			help: "run the agent again after each pause, such as 10m"},
		{name: "fresh", flag: "fresh", field: one(&s.Fresh, parseBool),
			resume: true,
			help:   "start a new conversation"},
		{name: "on-complete", flag: "on-complete", arg: "CMD", secret: true, field: one(&s.OnComplete, parseSecret),
			help: "run in the sandbox after success"},
		{name: "on-fail", flag: "on-fail", arg: "CMD", secret: true, field: one(&s.OnFail, parseSecret),
			help: "run in the sandbox after failure"},
		{name: "on-exit", flag: "on-exit", arg: "CMD", secret: true, field: one(&s.OnExit, parseSecret),
			help: "run in the sandbox after any end"},
		{name: "hook-timeout", flag: "hook-timeout", arg: "TIME", fallback: "10m", field: one(&s.HookTimeout, parseOptionalDuration),
			help: "the time limit of each hook; 0 for none"},
		{name: "notify", flag: "notify", arg: "TARGETS", secret: true, field: many(&s.Notify, parseSecret),
			help: "of the end or a wait, tell terminal, system, slack:URL, slack:@FILE or command:CMD"},
	}
}

func budgetKeys(b *Budget) []key {
	return []key{
		{name: "memory", fallback: "80% of RAM", field: one(&b.Memory, parseSize)},
		{name: "cpus", fallback: "all", field: one(&b.CPUs, parseCPUs)},
	}
}

func agentKeys(a *Agent) []key {
	return []key{
		{name: "command", secret: true, field: command(&a.Command)},
		{name: "args", secret: true, field: many(&a.Args, parseAnyText)},
		{name: "credential-file", rival: "credential-env", field: one(&a.CredentialFile, parseFixedPath)},
		{name: "credential-env", rival: "credential-file", field: one(&a.CredentialEnv, parseEnvName)},
		{name: "base-url", field: one(&a.BaseURL, parseURL)},
	}
}

func credentialKeys(c *Credential) []key {
	return []key{
		{name: "url", field: one(&c.URL, parseURL)},
		{name: "file", field: one(&c.File, parseFixedPath)},
		{name: "auth", field: one(&c.Auth, oneOf("bearer", "basic", "header"))},
		{name: "header", field: one(&c.Header, parseName)},
		{name: "user", field: one(&c.User, parseText)},
		{name: "push", field: rules(&c.Push, parseRefPattern)},
		{name: "requests", field: rules(&c.Requests, parseRequestRule)},
	}
}

func priceKeys(p *Price) []key {
	return []key{
		{name: "input", field: one(&p.Input, parseUSD)},
		{name: "output", field: one(&p.Output, parseUSD)},
		{name: "cache-read", field: one(&p.CacheRead, parseOptionalUSD)},
		{name: "cache-write", field: one(&p.CacheWrite, parseOptionalUSD)},
	}
}

func actionKeys(a *Action) []key {
	return []key{
		{name: "command", secret: true, field: one(&a.Command, parseAnyText)},
		{name: "description", field: one(&a.Description, parseAnyText)},
	}
}

func presetKeys(p *Preset) []key {
	return []key{
		{name: "commands", field: many(&p.Commands, parseWord)},
		{name: "markers", field: many(&p.Markers, parseWord)},
		{name: "pass", field: many(&p.Pass, parsePassed)},
		{name: "read-only", field: many(&p.ReadOnly, parseFixedPath)},
		{name: "settings", field: many(&p.Settings, parseFixedPath)},
		{name: "caches", field: many(&p.Caches, parseFixedPath)},
	}
}
