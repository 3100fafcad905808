package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"sylph-sbx/internal/store"
)

// user is a home with a config folder and a project.
type user struct {
	testing.TB
	home, project string
}

func newUser(tb testing.TB) user {
	home := tb.TempDir()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SYLPH_") || strings.HasPrefix(name, "XDG_") {
			tb.Setenv(name, "")
		}
	}
	tb.Setenv("HOME", home)
	return user{tb, home, filepath.Join(home, "project")}
}

const configPath = ".config/sylph-sbx/config.toml"

func (u user) write(name, content string) string {
	path := filepath.Join(u.home, name)
	u.must(os.MkdirAll(filepath.Dir(path), 0o700))
	u.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (u user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) copyConfig(from string) {
	data, err := os.ReadFile(from)
	u.must(err)
	u.write(configPath, string(data))
}

func (u user) trust(content string) {
	u.write("project/"+ProjectFile, content)
	dirs, err := store.Open("")
	u.must(err)
	_, err = Trust(dirs, u.project)
	u.must(err)
}

func (u user) try(args ...string) (*Settings, error) {
	request := Request{Dir: filepath.Join(u.project, "sub"), Project: u.project}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddRunFlags(flags, &request)
	AddSessionFlags(flags, &request)
	u.must(flags.Parse(args))
	return Load(request)
}

func (u user) load(args ...string) *Settings {
	u.Helper()
	settings, err := u.try(args...)
	u.must(err)
	return settings
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Settings{}, "inForce", "Files", "Named"),
		cmpopts.IgnoreFields(Bind{}, "Origin", "Flag"), cmpopts.IgnoreFields(Path{}, "Origin")); diff != "" {
		tb.Errorf("-want +got:\n%s", diff)
	}
}

func TestFormat1(t *testing.T) {
	u := newUser(t)
	u.copyConfig("testdata/format-1.toml")
	equal(t, u.load(), &Settings{
		Profile: "child", Profiles: []string{"base", "child"}, DataDir: "/data",
		Memory: Size{Bytes: 7 << 30}, CPUs: 1.5, Tasks: 1000, Shm: Size{Percent: 10}, Timeout: 30 * time.Minute,
		Enforce: EnforceSystemd, Queue: new(false), Budget: Budget{Size{Percent: 80}, 4},
		Locks: []string{"emulator"}, ShareLocks: []string{"gpu"}, Mode: Blacklist,
		Binds: []Bind{
			{Source: u.home + "/a b", Dest: "/disc"}, {Source: "optional", Optional: true},
			{Source: "/a:b", Dest: u.home + "/dest", Writable: true},
		},
		Masks: []Path{{Path: "*.pem"}}, NeverMount: []Path{{Path: u.home + "/.token"}},
		Volumes: []Volume{{"v", "/v", false}, {"w", "/w", true}}, Secrets: []Bind{{Source: "/s", Dest: "/t"}},
		Env: []EnvVar{{Name: "A"}, {Name: "B_*"}, {"C", "d=e", true}}, EnvFiles: []Path{{Path: ".env", Optional: true}},
		Project: Bind{Source: ".", Dest: "/work", Writable: true}, Chdir: "sub", Git: GitReadOnly,
		Allow: []Feature{AllowUserns, AllowPtrace, Allow32Bit}, Cow: Cow{true, "try"}, Image: "debian",
		Net: NetAllowlist, AllowHosts: []string{"*.example.org:443"}, UseCredentials: []string{"forge"},
		Publish: []PortPair{{80, 80}, {8080, 81}}, HostPorts: []uint16{5432}, SSH: true,
		Session: Session{
			Agent: "own", Background: true, Name: "n", Repos: []string{"git@example.org:r.git"}, Branch: "b",
			PromptFile: "/brief", Model: "m", MaxCost: 5, Verify: "v", Attempts: 2,
			Workspace: Volume{Name: "work", Dest: "/work"}, AgentState: "state", Loop: 10 * time.Minute, Fresh: true,
			OnComplete: "c", OnFail: "f", OnExit: "x", HookTimeout: new(time.Minute), Notify: []Secret{"system,terminal"},
		},
		Agents: map[string]Agent{"own": {
			Command: []string{"own", "-p"}, Args: []string{"-v"}, CredentialFile: "/key", BaseURL: "https://api.example.org",
		}},
		Credentials: map[string]Credential{"forge": {"https://git.example.org", "/token", "header", "X-Token", "git", nil, nil}},
		Prices:      map[string]Price{"m-1.5": {3, 15, new(0.3), new(3.75)}},
		Actions:     map[string]Action{"test": {"go test ./...", "Run the tests"}},
	})
}

func TestExample(t *testing.T) {
	u := newUser(t)
	u.copyConfig("../../config-example.toml")
	plain, bare := u.load(), u.load("--no-config")
	bare.NeverMount, bare.Profiles = []Path{{Path: u.home + "/.forge-token"}}, plain.Profiles
	equal(t, plain, bare)

	type caps struct {
		CPUs        float64
		Memory, Shm int64
	}
	of := func(profile string) caps {
		s := u.load("--profile", profile)
		return caps{s.CPUs, s.Memory.Bytes >> 30, s.Shm.Bytes >> 30}
	}
	equal(t, []caps{of("ci"), of("decoder"), of("port")}, []caps{{6, 7, 0}, {5, 6, 2}, {3, 4, 0}})
	t.Setenv("SYLPH_CPUS", "2")
	t.Setenv("SYLPH_PORT_CPUS", "1")
	t.Setenv("SYLPH_DECODER_MEM_GB", "9")
	equal(t, []caps{of("ci"), of("decoder"), of("port")}, []caps{{2, 7, 0}, {2, 9, 2}, {1, 4, 0}})
}

func BenchmarkLoadExample(b *testing.B) {
	u := newUser(b)
	u.copyConfig("../../config-example.toml")
	request := Request{Dir: u.project, Project: u.project, Flags: []Flag{{"profile", "decoder"}}}
	for b.Loop() {
		if _, err := Load(request); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSpellings(t *testing.T) {
	u := newUser(t)
	u.write(configPath, "memory = \"7G\"\ncpus = 6\nro = [\"~/my data\"]\n[budget]\ncpus = 2\n")
	want := u.load()
	for _, config := range []string{
		"\ufeffmemory = \"7 GB\"\r\n\r\ncpus = 6.0\r\nro = [\r\n '~/my data/', # data\r\n]\r\n[budget]\r\ncpus = 2",
		"memory='7GiB'\ncpus=\"6\"\nro='~/my data'\nbudget.cpus=2",
		"memory = ' 7g '\n\"cpus\" = +6\nro = ['" + u.home + "/my data']\nbudget = {cpus = '2'}",
		"memory = 7_516_192_768\ncpus = 6e0\nro = '~//my data'\n[ budget ] # all\n\tcpus = 2",
		"memory = '7168Mi'\rcpus = 6\rro = '~/my data'\r[budget]\rcpus = 2\r",
	} {
		u.write(configPath, config)
		equal(t, u.load(), want)
	}
}

func TestFaultsInFiles(t *testing.T) {
	u := newUser(t)
	u.write("extra.toml", "\nextra-config = '/x'")
	for config, want := range map[string]string{
		"\n\nmemroy = '1G'":                       `~/.config/sylph-sbx/config.toml:3: unknown key "memroy"; did you mean "memory"?`,
		"volume = ['a:/a']":                       `did you mean "volumes"?`,
		"credential = 'a'":                        `did you mean "use-credentials"?`,
		"[profile.ci]":                            `did you mean [profiles.ci]?`,
		"[agent.claude]":                          `did you mean [agents.claude]?`,
		"[profiles.unused]\ncpu = 1":              `:2: unknown key "cpu"; did you mean "cpus"?`,
		"[budget]\ntimeout = '1m'":                `in [budget]; move it above`,
		"[agents.a]\nzzz = 1":                     `in [agents.a]; it takes command, args`,
		"[budgte]":                                `did you mean "budget"?`,
		"quiet = true":                            `use the flag --quiet`,
		"memory = 7":                              `:1: memory: 7 has no unit; write 7G or 7M`,
		"memory = '7,5G'":                         `"7,5G" is not a size`,
		"memory = '0G'":                           `is not a size`,
		"memory = '1e30G'":                        `is not a size`,
		"memory = '101%'":                         `is not a share`,
		"memory\u00a0= '7G'":                      `U+00A0 is a no-break space`,
		"memory = “7G”":                           `curly quote`,
		"memory = 7G":                             `:1: not valid TOML`,
		"memory = ['7G']":                         `takes one value, not a list`,
		"cpus = nan":                              `is not a number of CPUs`,
		"cpus = 1\ncpus = 2":                      `:2: "cpus" is already set on line 1`,
		"tasks = 1.5":                             `is not a whole number`,
		"timeout = 30":                            `30 has no unit`,
		"net = 'non'":                             `did you mean "none"?`,
		"max-cost = 0":                            `above 0`,
		"publish = ['80:70000']":                  `from 1 to 65535`,
		"ro = [\n'/a',\n'/b:/c:ro']":              `:3: ro: leave out the :ro`,
		"ro = ['']":                               `the value is empty`,
		"ro = [['/a']]":                           `not lists or tables`,
		"mask = ['~root/.ssh']":                   `~ is expanded only before a slash`,
		"never-mount = ['$XDG_DATA_HOME/token']":  `variables are not expanded`,
		"never-mount = '~/a, ~/b'":                `reads like a list`,
		"never-mount = '~/a ~/b'":                 `reads like a list`,
		"never-mount = '~/a:~/b'":                 `reads like a list`,
		"never-mount = '[~/a]'":                   `reads like a list`,
		"mask = ['*.{pem,key}']":                  `reads like a list`,
		"mask = ['*.pem *.key']":                  `reads like a list`,
		"never-mount = ['~/.token ']":             `starts or ends with a blank`,
		"volumes = ['../x:/x']":                   `for a host folder use rw`,
		"volumes = ['x']":                         `is not NAME:DEST`,
		"volumes = ['x:y']":                       `write an absolute path`,
		"locks = ['a/b']":                         `is not a name`,
		"[env]":                                   `env is a list`,
		"[[profiles]]":                            `single brackets`,
		"budget = 5":                              `must be a table`,
		"extends = 'a'":                           `extends belongs in`,
		"[profiles.a]\nprofile = 'a'":             `use extends`,
		"extra-config = 'x.toml'":                 `must be absolute`,
		"extra-config = '~/extra.toml'":           `~/extra.toml:2: extra-config may be set only`,
		"profile = 'cj'\n[profiles.ci]":           `:1: profile: no profile "cj"; did you mean "ci"?`,
		"profile = 'a'\nprofiles.a.extends = 'a'": `in a circle: a, a`,
		"use-credentials = ['x']":                 `no credential "x"`,
		"credentials.x.file = '/f'":               `needs both url and file`,
		"image = 'a'\nrootfs = '/b'":              `exclude each other`,
		strings.Repeat("#", 1<<20+1):              `is over the limit of 1 MiB`,
	} {
		u.write(configPath, config)
		if _, err := u.try(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", config, err, want)
		}
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	const secret = "hunter-2"
	u := newUser(t)
	for _, format := range []string{
		"env = ['%s']", "env = ['A B=%s']", "env = [A=%s]", "env = ['A=%s", `prompt = "%s\u0000"`, "env = {A = '%s'}",
		"agents.a.credential-env = '%s'", "agents.a.credential-file = '%s'", "agents.a.base-url = 'https://u:%s@h'",
	} {
		u.write(configPath, fmt.Sprintf(format, secret))
		if _, err := u.try(); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want an error without the secret", format, err)
		}
	}
	u.write(configPath, "notify = 'slack:https://h/"+secret+"'\nagents.a.args = '"+secret+"'")
	s := u.load("--env", "A="+secret, "--prompt", secret, "--on-exit", secret, "--repo", "https://"+secret+"@h/r")
	equal(t, string(s.Env[0].Value), secret)
	shown, err := json.Marshal(s.Values())
	u.must(err)
	if all := fmt.Sprintf("%s %+v %#v", shown, s.Env, s.Session.Notify); strings.Contains(all, secret) {
		t.Errorf("the secret shows in %s", all)
	}
}

func TestFlags(t *testing.T) {
	u := newUser(t)
	u.write(configPath, "mode = 'blacklist'\nssh = true\nprompt-file = '/brief'\nro = ['/a']")
	s := u.load("--rw", "../out:/out", "--ro=-b", "--whitelist", "--ssh=false", "--cow", "--prompt", "now")
	equal(t, s.Binds, []Bind{
		{Source: "/a"}, {Source: u.project + "/out", Dest: "/out", Writable: true}, {Source: u.project + "/sub/-b"},
	})
	equal(t, []string{s.Binds[0].Origin, s.Binds[1].Origin}, []string{"ro at ~/" + configPath + ":4", "--rw"})
	equal(t, s.Mode, Whitelist)
	equal(t, s.SSH, false)
	equal(t, s.Session, Session{Prompt: "now"})
	equal(t, s.Cow, Cow{Enabled: true})
	equal(t, u.load("--cow=try").Cow, Cow{true, "try"})

	for args, want := range map[string]string{
		"--memory lots":              `--memory: "lots" is not a size`,
		"--config /absent.toml":      "/absent.toml: no such file",
		"--config /x --no-config":    "exclude each other",
		"--prompt a --prompt-file b": "--prompt and --prompt-file exclude each other",
		"--blacklist=false":          "takes no value",
	} {
		if _, err := u.try(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", args, err, want)
		}
	}
}

func TestSkippedFilesAreStillListed(t *testing.T) {
	u := newUser(t)
	usual, other := u.write(configPath, "cpus = 3\nextra-config = '/absent.toml'"), u.write("other.toml", "tasks = 9")
	s := u.load("--config", other)
	equal(t, []float64{s.CPUs, float64(s.Tasks)}, []float64{0, 9})
	equal(t, s.Files, []File{
		{usual, LayerConfig, FileSkipped}, {"/absent.toml", LayerExtra, FileSkipped},
		{other, LayerConfig, FileLoaded}, {filepath.Join(u.project, ProjectFile), LayerProject, FileAbsent},
	})
}

func TestSkippedFilesStillNamePaths(t *testing.T) {
	u := newUser(t)
	u.write(configPath, `data-dir = "/data"
env-files = ["/vars"]
profiles.ci.rw = ["/shared"]
credentials.forge = {url = "https://example.org", file = "/token"}`)
	u.trust(`env-files = ["/project-vars"]`)
	want := u.load().Named
	equal(t, []int{len(want.DataDirs), len(want.Inputs), len(want.Writable), len(want.Credentials)}, []int{1, 2, 1, 1})
	equal(t, u.load("--no-config").Named, want)
	equal(t, u.load("--config", u.write("other.toml", "")).Named.Credentials, want.Credentials)
}

func TestOddNamesCanBeHidden(t *testing.T) {
	u := newUser(t)
	u.write("a, b", "")
	u.write(configPath, `never-mount = ["~/a, b", "~/c[,]d", "~/My Documents/Ann's key", "[id].env"]`)
	equal(t, len(u.load().NeverMount), 4)
}

func TestTheTableSaysWhichFlagsNest(t *testing.T) {
	for flag, want := range map[Flag]Nesting{
		{"memory", "1G"}: NestHonoured, {"ssh", "true"}: NestIdle, {"ssh", "false"}: NestRefused, {"mask", "a"}: NestRefused,
	} {
		equal(t, flag.Nesting(), want)
	}
}

func TestCheckingProfilesGrowsWithTheFile(t *testing.T) {
	u := newUser(t)
	work := func(profiles int) float64 {
		var file strings.Builder
		for i := range profiles {
			fmt.Fprintf(&file, "credentials.c%[1]d = {url = 'https://h', file = '/f'}\nprofiles.p%[1]d.use-credentials = 'c%[1]d'\n", i)
		}
		u.write(configPath, file.String())
		return testing.AllocsPerRun(1, func() { u.must(CheckProfiles(Request{}, func(*Settings) error { return nil })) })
	}
	if small, large := work(50), work(500); large > 12*small {
		t.Errorf("ten times the profiles take %.0f times the allocations", large/small)
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	schema := newSchema(new(Settings))
	keys := schema.top
	for _, section := range schema.sections {
		more, _ := section.keys("any")
		keys = append(keys, more...)
	}
	for _, k := range keys {
		if !k.flagOnly && !strings.Contains(string(manual), "`"+k.name+"`") {
			t.Errorf("the manual lacks the key %s", k.name)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{"testdata/format-1.toml", "../../config-example.toml"} {
		data, err := os.ReadFile(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		l := newLoader()
		if err := l.use(File{"/fuzz.toml", LayerConfig, FileLoaded}, data); err != nil {
			if !strings.HasPrefix(err.Error(), "/fuzz.toml:") {
				t.Fatalf("no file and line in %q", err)
			}
			return
		}
		for name := range l.profiles {
			profile, _ := l.profile(entry{text: name})
			if s := l.settings; l.settle(slices.Concat(l.entries, profile)) == nil {
				if s.Memory.Bytes < 0 || s.CPUs < 0 || s.Timeout < 0 || len(s.Values()) == 0 {
					t.Fatalf("impossible settings: %+v", s)
				}
			}
		}
	})
}
