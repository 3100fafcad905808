package toolchain

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"sylph-sbx/internal/host"
	"sylph-sbx/overlay"
)

// world makes files below a new folder, and a query for its home/ and project/.
func world(t testing.TB, files, env map[string]string) (string, Query) {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "ROOT", root)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	facts := host.Read()
	facts.Environ = []string{"PATH=" + strings.ReplaceAll(env["PATH"], "ROOT", root) + ":/usr/bin:/bin"}
	for name, value := range env {
		if name != "PATH" {
			facts.Environ = append(facts.Environ, name+"="+strings.ReplaceAll(value, "ROOT", root))
		}
	}
	project := []string{root + "/project"}
	return root, Query{
		Host: facts, Getenv: facts.Getenv, Home: root + "/home", Project: project[0], Dir: project[0], Untrusted: project, Writable: project,
		Shown: func(path string) bool {
			return overlay.Within("/usr", path) && !strings.Contains(path, "/etc/") || overlay.Within("/bin", path) || overlay.Within("/home/linuxbrew", path)
		},
	}
}

// summary lists needs with paths from root on.
func summary(root string, needs Needs) (lines []string) {
	for _, m := range needs.Mounts {
		lines = append(lines, strings.TrimSpace(m.Kind.String()+" "+m.Source+m.Dest+" "+string(m.Data)))
	}
	for _, c := range needs.Caches {
		lines = append(lines, "cache "+c.Host+" at "+c.Dest)
	}
	for _, v := range needs.Env {
		lines = append(lines, v.Name+"="+v.Value)
	}
	for i := range lines {
		lines[i] = strings.ReplaceAll(lines[i], root+"/", "")
	}
	return lines
}

func TestWhatACommandGets(t *testing.T) {
	const programs, registry = "read-only home/.cargo/bin", "cache home/.cargo/registry at home/.cargo/registry"
	for _, c := range []struct {
		command, marker, dir string
		want                 []string
	}{
		{"true", "README", "", nil},
		{"true", "sub/Cargo.toml", "", nil},
		{"sh", "README", "", []string{programs}},
		{"./build.sh", "README", "", []string{programs}},
		{"rg", "README", "", []string{programs}},
		{"true", "go.mod", "", nil},
		{"nohup|./build.sh", "go.mod", "", []string{programs}},
		{"go", "go.mod", "", []string{programs}},
		{"true", "Cargo.toml", "", []string{programs, registry}},
		{"true", "a/b/Cargo.toml", "a/b/src", []string{programs, registry}},
		{"make", "sub/Cargo.toml", "", []string{programs, registry}},
		{"sh|-c|cd x&&cargo new y", "README", "", []string{programs, registry}},
		{"stdbuf|-oL|/opt/cargo", "README", "", []string{programs, registry}},
	} {
		root, query := world(t, map[string]string{"home/.cargo/bin/rg": "", "project/" + c.marker: ""},
			map[string]string{"PATH": "ROOT/home/.cargo/bin"})
		query.Argv, query.Dir = strings.Split(c.command, "|"), filepath.Join(query.Dir, c.dir)
		got := slices.DeleteFunc(summary(root, Detect(query)), func(line string) bool { return line != programs && line != registry })
		if !slices.Equal(got, c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.command, c.marker, got, c.want)
		}
	}
}

func TestPlaces(t *testing.T) {
	for name, c := range map[string]struct {
		files, env     map[string]string
		want, unwanted string
	}{
		"first of a list": {nil, map[string]string{"GOPATH": "ROOT/a:ROOT/b"}, "cache a/pkg/mod at a/pkg/mod", "home/go"},
		"XDG":             {nil, map[string]string{"XDG_CACHE_HOME": "ROOT/x"}, "cache x/go-build at home/.cache/go-build", "XDG_CACHE_HOME=x"},
		"Go's file":       {map[string]string{"home/.config/go/env": "GOMODCACHE=ROOT/m\n"}, nil, "cache m at m", "pkg/mod"},
		"npm's file":      {map[string]string{"home/.npmrc": "cache = ~/n\n"}, nil, "cache home/n/_cacache at home/n/_cacache", ".npm/"},
		"in the project":  {nil, map[string]string{"GOCACHE": "ROOT/project/c"}, "GOCACHE=project/c", "cache project"},
		"the whole home":  {map[string]string{"home/x": ""}, map[string]string{"RUSTUP_HOME": "ROOT/home"}, "RUSTUP_HOME=home", "read-only"},
		"a registry's URL": {nil, map[string]string{"GOPROXY": "https://u:p@a.example,direct"},
			"GOPROXY=https://a.example,direct", "u:p"},
		"a registry's folder": {map[string]string{"proxy/x": ""}, map[string]string{"GOPROXY": "file://ROOT/proxy,off"}, "read-only proxy", "proxy/x"},
		"vendored crates": {map[string]string{".cargo/config.toml": "source.v.directory = 'vendor'\nbuild.target-dir = '/t'", "vendor/x": ""},
			nil, "read-only vendor", "target-dir"},
		"node in ~/.local": {map[string]string{"home/.local/lib/node_modules/x": "", "home/.local/bin/mine": ""},
			map[string]string{"PATH": "ROOT/home/.local/bin"}, "read-only home/.local/lib", ".local/bin"},
		"pip install --user": {map[string]string{"home/.local/lib/python3.12/x": "", "home/.local/share/x": ""}, nil,
			"read-only home/.local/lib", ".local/share"},
		"an unpacked Go": {map[string]string{"sdk/pkg/tool/x": ""}, map[string]string{"PATH": "ROOT/sdk/bin"}, "read-only sdk", "sdk/"},
	} {
		root, query := world(t, c.files, c.env)
		query.Argv = []string{"sh", "-c", "go; npm"}
		got := summary(root, Detect(query))
		if !slices.Contains(got, c.want) || strings.Contains(strings.Join(got, "\n"), c.unwanted) {
			t.Errorf("%s: want %q and no %q in %q", name, c.want, c.unwanted, got)
		}
	}
}

func TestCopiesKeepRegistriesAndLoseTokens(t *testing.T) {
	for file, c := range map[string]struct{ original, want string }{
		".npmrc": {
			"; //old/:_authToken=T\nregistry=https://u:T@r.example/\n@s:registry = https://r.example/@s/ # T\n" +
				"//r.example/:_authToken=T\n  _auth = T\n//r.example/:_password=T\ninit-author-name=Me\n",
			"registry=https://r.example/\n@s:registry = https://r.example/@s/\ninit-author-name=Me\n",
		},
		".config/pip/pip.conf": {
			"[global]\nindex-url: https://T@r.example/simple\nextra-index-url =\n  https://u:T@a.example/?k=T\n  https://b.example\n",
			"[global]\nindex-url: https://r.example/simple\nextra-index-url =\n  https://a.example/\n  https://b.example\n",
		},
		".config/go/env": {
			"GOPROXY=https://a.example|https://u:T/T@T@b.example,direct\nGOAUTH=echo T\nGOPRIVATE=*.example\n",
			"GOPROXY=https://a.example|https://b.example,direct\nGOPRIVATE=*.example\n",
		},
		".cargo/config.toml": {
			"[env]\nAPI_KEY = { value = 'T' }\n[registries.auth]\nindex = 'sparse+https://T@r.example/'\ntoken = '''\nT'''\n",
			"[env]\n[registries]\n[registries.auth]\nindex = 'sparse+https://r.example/'\n",
		},
		".gitconfig": {
			"[user]\nname = \"A \\\"B\\\"\" # T\n[credential]\nhelper = !echo T\n[hub]\nx = T\n[url \"https://T@g.example/\"]\ninsteadOf = g:\n" +
				"[url \"ssh://git@g.example/\"]\ninsteadOf = s:\n[http \"https://g.example\"]\nextraHeader = T\nproxy = http://u:T@p:1\n" +
				"[alias]\nst = status\nx = !GH_TOKEN=T gh\n",
			"[user]\n\tname = \"A \\\"B\\\"\"\n[url \"ssh://git@g.example/\"]\n\tinsteadof = \"s:\"\n" +
				"[http \"https://g.example\"]\n\tproxy = \"http://p:1\"\n[alias]\n\tst = \"status\"\n",
		},
	} {
		for _, saved := range []string{c.original, "\ufeff" + strings.ReplaceAll(c.original, "\n", "\r\n") + "\r\n"} {
			_, query := world(t, map[string]string{"home/" + file: saved}, nil)
			mounts := append(Git(query, false).Mounts, Detect(query).Mounts...)
			if len(mounts) != 1 {
				t.Fatalf("%s: got %d mounts", file, len(mounts))
			}
			if diff := cmp.Diff(c.want, string(mounts[0].Data)); diff != "" {
				t.Errorf("%s: %s", file, diff)
			}
		}
	}
}

func TestProxiesGiveWayToTheGateway(t *testing.T) {
	root, query := world(t, map[string]string{
		"home/.npmrc":               "https-proxy=http://office:1\n",
		"home/.config/pip/pip.conf": "[global]\nproxy: http://office:1\n",
		"home/.cargo/config.toml":   "http.proxy = 'office:1'\n",
		"home/.gitconfig":           "[http]\nproxy = office:1\n",
	}, nil)
	for proxied, want := range map[bool]int{false: 4, true: 0} {
		query.Proxied = proxied
		got := append(summary(root, Git(query, false)), summary(root, Detect(query))...)
		if strings.Count(strings.Join(got, "\n"), "office") != want {
			t.Errorf("proxied %t: got %q", proxied, got)
		}
	}
}

func TestAFileThatCannotBeFilteredStaysOut(t *testing.T) {
	root, query := world(t, map[string]string{"home/.cargo/config.toml": "token = made-up"}, nil)
	needs := Detect(query)
	if !slices.Contains(summary(root, needs), "file home/.cargo/config.toml") || len(needs.Notices) != 1 ||
		!strings.Contains(needs.Notices[0], "config.toml") || strings.Contains(needs.Notices[0], "made-up") {
		t.Errorf("got %q with the notices %q", summary(root, needs), needs.Notices)
	}
}

func TestNeighbours(t *testing.T) {
	root, query := world(t, map[string]string{
		"project/Cargo.toml":       "a = { path = \"../a\" }\r\nb = { path = '../a/' }\nreadme = \"../notes\"\n",
		"project/web/package.json": `{"dependencies": {"c": "file:../../c", "d": "file:../d"}}`,
		"project/go.mod":           "replace example.org/e => ../e\n",
		"a/Cargo.toml":             "", "notes/go.mod": "", "c/package.json": "", "project/d/package.json": "", "e/go.mod": "",
	}, nil)
	want := []Neighbour{
		{root + "/a/Cargo.toml", root + "/project/Cargo.toml"},
		{root + "/e/go.mod", root + "/project/go.mod"},
		{root + "/c/package.json", root + "/project/web/package.json"},
	}
	query.Argv = []string{"make"}
	if diff := cmp.Diff(want, Neighbours(query)); diff != "" {
		t.Error(diff)
	}
	if query.Argv = []string{"false"}; Neighbours(query) != nil {
		t.Error("a command that builds nothing has neighbours")
	}
}

func TestALoopOfIncludesEnds(t *testing.T) {
	_, query := world(t, map[string]string{"home/.gitconfig": "[include]\npath = b", "home/b": "[include]\npath = .gitconfig"}, nil)
	if mounts := Git(query, false).Mounts; len(mounts) != 2 {
		t.Errorf("got %v", mounts)
	}
}

func TestNoPasswordSurvives(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.StringMatching(`[X-Z%+=!?#,|@]{0,6}(/?[X-Z]){1,4}`).Draw(t, "password")
		before := rapid.SampledFrom([]string{"", "url = ", "https://a.example,", "sparse+"}).Draw(t, "before")
		after := rapid.SampledFrom([]string{"", "/@scope/", ":8080/x|https://c.example", " d"}).Draw(t, "after")
		got := withoutCredentials(before + "https://me:" + password + "@b.example" + after)
		if want := before + "https://b.example" + after; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkPlainCommand(b *testing.B) {
	_, query := world(b, map[string]string{"home/.gitconfig": "[user]\nname = A\nemail = a@example.org\n", "project/README": ""}, nil)
	query.Argv = []string{"true"}
	for b.Loop() {
		Git(query, false)
		Detect(query)
	}
}
