package toolchain

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
)

func TestScrubLeavesOrdinaryValuesWhole(t *testing.T) {
	for _, value := range []string{
		"-O2 -DMAX_TOKENS=10 -DUSE_AUTH=true", "s -j4 --jobserver-auth=fifo:/tmp/GMfifo123 -- MODE=release", "sed -i 1s/^/edited/",
		"-ldflags=-X=main.commit=0f3a9c1d2e4b5a6978f0e1d2c3b4a5968778695a", "x86_64-unknown-linux-gnu", "nightly-2024-05-01",
		"https://download.example.org/whl/cu118/manylinux2014_x86_64/", "https://r.example/artifactory/api/pypi/MyCompanyPythonPackages/simple",
		"https://snapshot.example.org/archive/debian/20240101T000000Z/", "/nix/store/8xk4yl1r3n6kbyn05qhan7nbag7npymx-gcc/bin",
		"-Djavax.net.ssl.trustStore=/etc/ssl/store -Xmx2g", `export TOKEN="$(cat file)"`, "ssh -o IdentitiesOnly=yes", "Ann O'Nym",
		"npm:left-pad@1.3.0", "debian:12@sha256:0f3a", "git@example.org:22", "-DASK_PASSWORD=OFF",
	} {
		assert.Equal(t, "the result", scrub(value), value)
	}
}

func TestScrubFindsSecrets(t *testing.T) {
	for _, format := range []string{
		"https://dl.example.org/Zk3vQ9xT7mBS/team/simple/", "https://conda.example.org/t/tk-made-up-S/channel", "-Xmx2g -Dpassword=made-up-S",
		"-Dargs=-Dtoken=made-up-S", `s -- API_KEY='two words S'`, "--password made-up-S", "Authorization: Bearer S", "Host=db;Pwd=made-up-S",
		"ghp_aaaaaaaaaaaaaaaaaaaaS", "https://a.example,https://b.example/0f3a9c1d2e4b5a69S|direct", "Zk3vQ9xT7mB2pL8wS",
		"-DkeyStorePassword=S", "-Ddb.pw=S",
	} {
		if got := scrub(strings.ReplaceAll(format, "S", "7x9Q")); strings.Contains(got, "7x9Q") || !strings.Contains(got, leftOut) {
			t.Errorf("%q became %q", format, got)
		}
	}
}

func TestALoginNeedsNoSchemeToBeFound(t *testing.T) {
	for path, content := range map[string]string{
		".npmrc": "https-proxy=LOGINproxy:8080", ".yarnrc": `proxy "LOGINproxy:8080"`, ".gemrc": ":http_proxy: LOGINproxy:8080/",
		"pip.conf": "[global]\nproxy = LOGINproxy:8080", "config.toml": "[http]\nproxy = 'LOGINproxy:8080'",
	} {
		got := string(assert.Must(filterFor(path)([]byte(strings.Replace(content, "LOGIN", "me:T0=K@EN@", 1)), func(_, _ string) bool { return true })))
		assert.Equal(t, path, strings.TrimSpace(got), strings.Replace(content, "LOGIN", "", 1))
	}
}

func TestNearlyEveryRandomTokenIsKnown(t *testing.T) {
	const lower, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	random := rand.New(rand.NewPCG(1, 2))
	for alphabet, length := range map[string]int{lower + strings.ToUpper(lower) + digits: 16, "abcdef" + digits: 32, lower + digits: 24} {
		missed := 0
		for range 1000 {
			token := make([]byte, length)
			for i := range token {
				token[i] = alphabet[random.IntN(len(alphabet))]
			}
			if !isToken(string(token)) {
				missed++
			}
		}
		if missed > 30 {
			t.Errorf("%d of 1000 tokens of %d from %s pass for words", missed, length, alphabet)
		}
	}
}

func TestSystemFilesLoseOnlyTheirSecrets(t *testing.T) {
	for path, c := range map[string]struct{ plain, secret string }{
		"/etc/environment":          {"LANG=C\n", "NPM_TOKEN=T0KEN\n"},
		"/etc/pip.conf":             {"[global]\ntimeout = 5\n", "index-url = https://u:T0KEN@r.example/\n"},
		"/etc/gemrc":                {"gem: --no-document\n", ":rubygems_api_key: T0KEN\n"},
		"/etc/profile.d/proxy.sh":   {"# A comment\n[ -f \"$KEY\" ] && . \"$KEY\"\n", "export API_TOKEN='T0KEN'\n"},
		"/etc/apt/apt.conf.d/proxy": {"APT::Install-Recommends \"0\";\n", "Acquire::http::Proxy \"http://u:T0KEN@p:1\";\n"},
	} {
		assert.Equal(t, "the result", string(SystemFile(path, []byte(c.plain))), c.plain)
		if got := string(SystemFile(path, []byte(c.plain+c.secret))); strings.Contains(got, "T0KEN") || !strings.HasPrefix(got, c.plain) {
			t.Errorf("%s became %q", path, got)
		}
	}
	const maven = "<settings><!-- <password>example</password> --><proxies/><servers>%s</servers></settings>"
	assert.Equal(t, "the result", string(SystemFile("/etc/maven/settings.xml", []byte(maven))), maven)
	filled := strings.Replace(maven, "%s", "<server><id>a</id><password>T0KEN</password></server>", 1)
	if got := string(SystemFile("/etc/maven/settings.xml", []byte(filled))); strings.Contains(got, "T0KEN") || !strings.Contains(got, "<id>a</id>") {
		t.Errorf("got %q", got)
	}
}

func TestAVariableThatPeopleSetIsNotDroppedInSilence(t *testing.T) {
	env := map[string]string{"NAME": "x", "BROWSER": "none", "HOSTNAME": "0.0.0.0", "PROMPT": "x", "WINDOW_SIZE": "3", "HISTORY": "x", "_PYTHON_HOST_PLATFORM": "x"}
	_, query := world(t, nil, env)
	query.Argv = []string{"true"}
	passed := Detect(query).Env
	for name, value := range env {
		if IsShellsOwn()(name) && !slices.Contains(passed, Variable{name, value}) {
			t.Errorf("%s is neither passed nor told of", name)
		}
	}
}

func TestWhichVariablesPass(t *testing.T) {
	env := map[string]string{
		"GOARM": "5", "npm_config_loglevel": "warn", "GIT_AUTHOR_NAME": "Ann", "CARGO_TARGET_DIR": "ROOT/project/t", "BUNDLE_WITHOUT": "a:b",
		"http_proxy": "u:T0KEN@p:1", "ALL_PROXY": "socks5://p", "CARGO_BUILD_TARGET_DIR": "ROOT/t", "CARGO_REGISTRY_TOKEN": "T0KEN",
		"BUNDLE_GEMS__EXAMPLE__ORG": "T0KEN", "GOOGLE_CLOUD_PROJECT": "T0KEN", "DATABASE_URL": "T0KEN", "FLAGS": "", "GO": "",
	}
	root, query := world(t, nil, env)
	query.Argv = []string{"true"}
	got := summary(root, Detect(query))
	slices.Sort(got)
	want := []string{"ALL_PROXY=socks5://p", "BUNDLE_WITHOUT=a:b", "CARGO_TARGET_DIR=project/t", "GIT_AUTHOR_NAME=Ann", "GOARM=5", "http_proxy=p:1", "npm_config_loglevel=warn"}
	assert.Equal(t, "the result", strings.Join(got, " "), strings.Join(want, " "))
	query.Proxied = true
	assert.Equal(t, "the result", len(Detect(query).Env), len(want)-2)
}
