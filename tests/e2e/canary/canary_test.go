// Package canary_test plants a made-up secret in each usual place, runs each kind of
// job, and looks for the secrets in all that it read and all that we stored or printed.
package canary_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// pattern matches a secret, and not itself.
const pattern = "C4n[a]ry[0-9]*x"

// search prints the secrets that it can read, and the files that have the word KEPT.
const search = `{ env; git config --list; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; } 2>/dev/null | grep -ao '` + pattern + `' || true
grep -rsao -D skip --exclude=sylph-sbx '` + pattern + `' "$HOME/.." "$PWD" /etc/environment /etc/profile.d %s || true
grep -rsl -D skip 'KE[P]T' "$HOME" || true
echo searched`

type world struct {
	*harness.Env
	t      *testing.T
	places []string // by the number in each secret
	random *rand.Rand
}

func (w *world) fill(place, text string) string {
	for strings.Contains(text, "@@") {
		text = strings.Replace(text, "@@", fmt.Sprintf("C4nary%03dx%014x", len(w.places), w.random.Uint64()>>8), 1)
		w.places = append(w.places, place)
	}
	return text
}

func plant(t *testing.T) *world {
	t.Parallel()
	w := &world{Env: harness.New(t), t: t, random: rand.New(rand.NewPCG(1, 2))}
	w.Sh("touch " + strings.Join(strings.Fields(markers), " "))
	w.Write("apps/web/index.js", "")
	w.Git()
	for path, content := range places {
		w.Write(path, w.fill(path, content+"\n"))
	}
	for name, value := range variables {
		w.Setenv(name, w.fill("$"+name, value))
	}
	w.Write(".git/config", w.Read(".git/config")+w.fill(".git/config",
		"[remote \"origin\"]\nurl = https://ci:@@@forge.example/app\n[http \"https://forge.example/\"]\nextraheader = AUTHORIZATION: basic @@\n"))
	w.Setenv("SSL_CERT_FILE", w.Path("~/company.pem"))
	for _, dir := range []string{"~/.local/bin", "~/bin", "~/other/bin", "~/conda/bin"} {
		w.PrependPath(dir)
	}
	w.configure("")
	return w
}

func (w *world) configure(more string) {
	w.Config("[presets.own]\npass = ['OWN_*']\nsettings = ['~/.own/settings.ini']\n%s", more)
}

// found names the places whose secrets are in text.
func (w *world) found(text string) (places []string) {
	for _, secret := range regexp.MustCompile(pattern).FindAllString(text, -1) {
		var number int
		_, _ = fmt.Sscanf(secret, "C4nary%dx", &number) // the pattern has matched
		places = append(places, w.places[number])
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// clean runs sylph-sbx, and fails the test if a secret is printed or stored.
func (w *world) clean(args ...string) harness.Result {
	w.t.Helper()
	return w.check(w.Sbx(args...))
}

func (w *world) check(result harness.Result) harness.Result {
	w.t.Helper()
	stored := w.Run("sh", "-c", "grep -rsao -D skip '"+pattern+"' ~/.local/state/sylph-sbx $XDG_RUNTIME_DIR/sylph-sbx ~/report.json")
	if leaks := w.found(result.Stdout + result.Stderr + stored.Stdout); len(leaks) > 0 {
		w.t.Fatalf("secrets got out of %q\n%s\nstored:\n%s", leaks, result, stored.Stdout)
	}
	return result
}

var inside = fmt.Sprintf(search, "/run /tmp /var/tmp /dev/shm")

func TestOutsideTheSearchFindsEverySecret(t *testing.T) {
	w := plant(t)
	out := w.Sh(fmt.Sprintf(search, ""))
	for number, place := range w.places {
		if !strings.Contains(out, fmt.Sprintf("C4nary%03dx", number)) {
			t.Errorf("the search misses a secret of %s", place)
		}
	}
}

func commands(t *testing.T) {
	w := plant(t)
	var kept []string
	for path, content := range places {
		if strings.Contains(content, "KEPT") {
			kept = append(kept, w.Path(path)+"\n")
		}
	}
	for _, flags := range [][]string{{"--report", w.Path("~/report.json")}, {"--net", "public"}, {"--cow"}, {"--why"}, {"--rw", "."}} {
		w.clean(append(flags, "sh", "-c", inside+"; : ccache")...).OK().Prints("searched").Prints(kept...)
	}
	w.UseBwrap(harness.OldBwrap)
	w.clean("sh", "-c", inside).OK().Prints("searched")
	w.clean("--dry-run", "make").OK()
	w.clean("config", "show").OK()
	w.clean("explain", w.Path("~/.npmrc"))
}

func TestCommands(t *testing.T)     { commands(t) }
func TestRootCommands(t *testing.T) { commands(t) }

// Blacklist mode shows what it does not know, such as a person's own scripts.
func TestBlacklistHidesTheToolsTokens(t *testing.T) {
	w := plant(t)
	for _, place := range w.found(w.Sbx("--blacklist", "sh", "-c", fmt.Sprintf(search, "")).OK().Prints("searched").Stdout) {
		unknown := []string{"~/other/", "~/bin/", "~/.local/bin/", "~/conda/", "~/company.pem", "~/.gradle/init.gradle"}
		if !slices.ContainsFunc(unknown, func(start string) bool { return strings.HasPrefix(place, start) }) {
			t.Errorf("a job reads the secret of %s", place)
		}
	}
}

func TestSystemWideSettings(t *testing.T) {
	w := plant(t)
	w.Write("~/etc/environment", w.fill("/etc/environment", "LANG=KEPT\nNPM_TOKEN=@@\nhttp_proxy=http://me:@@@p:1\n"))
	w.Write("~/etc/profile.d/ci.sh", w.fill("/etc/profile.d", "export A=KEPT\nexport API_TOKEN=\"@@\"\n"))
	const script = `chmod -R a+rX ~/etc && mount --bind ~/etc/environment /etc/environment && mount --bind ~/etc/profile.d /etc/profile.d &&
		exec setpriv --ambient-caps=-all --inh-caps=-all "$@" cat /etc/environment /etc/profile.d/ci.sh`
	run := func(prefix ...string) harness.Result {
		return w.Run("unshare", append([]string{"--map-current-user", "--keep-caps", "--mount", "sh", "-c", script, "sh"}, prefix...)...).OK()
	}
	if places := w.found(run().Stdout); len(places) != 2 {
		t.Errorf("outside, only %q are read", places)
	}
	w.check(run("sylph-sbx")).Prints("LANG=KEPT", "A=KEPT")
}

func TestSessionsAndPipelines(t *testing.T) {
	w := plant(t)
	w.clean("spawn", "shell", "--name", "s", "--repo", ".", "--memory", "300M", "--prompt", inside+"; touch new",
		"--verify", inside, "--on-exit", inside).OK().Prints("searched")
	for _, query := range []string{"list --json", "logs s", "diff s", "inbox", "handoff s"} {
		w.clean(strings.Fields(query)...).OK()
	}
	prompt, _ := json.Marshal(inside)
	w.Write("~/search.yaml", fmt.Sprintf("name: search\nsteps:\n- {name: a, type: shell, repo: %s, memory: 300M, prompt: %s}\n", w.Project, prompt))
	w.clean("pipeline", w.Path("~/search.yaml")).OK()
	w.Sh("grep -rqx searched ~/.local/state/sylph-sbx/pipelines ~/.local/state/sylph-sbx/sessions/search*")
}

func TestAnotherRoot(t *testing.T) {
	w := plant(t)
	w.Sh(`mkdir -p ~/root/bin && for tool in sh env cat grep; do cp "$(command -v $tool)" ~/root/bin
		ldd ~/root/bin/$tool | grep -o '/[^ ]*' | xargs cp --parents -t ~/root; done`)
	w.clean("--rootfs", w.Path("~/root"), "sh", "-c", inside).OK().Prints("searched", ".gitconfig")

	w.Write("Dockerfile", "FROM scratch\nCOPY root /\nCOPY . /app\nWORKDIR /app\nRUN [\"/bin/sh\", \"search\"]\n")
	w.Write("search", strings.ReplaceAll(inside, `"$HOME/.."`, "/root /home"))
	w.Sh("mv ~/root .")
	if built := w.clean("image", "build", "-t", "search", ".").OK(); !strings.Contains(built.Stdout+built.Stderr, "searched") {
		t.Errorf("the build did not search\n%s", built)
	}
}

func TestUpstreamReplies(t *testing.T) {
	w := plant(t)
	echo := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		login := r.Header.Get("Authorization")
		reply.Header().Set("X-Seen", login)
		reply.Header().Set("Content-Type", "application/vnd.git-lfs+json")
		if r.URL.Path == "/refuse" {
			reply.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(reply, `{"length": %d, "objects": [{"actions": {"download": {"header": {"Authorization": %q}}}}]}`, len(login), login)
	}))
	defer echo.Close()
	token := w.fill("the forge's token", "@@")
	w.Write("~/forge-token", token)
	w.configure(fmt.Sprintf("[credentials.forge]\nurl = %q\nfile = '~/forge-token'\nauth = 'bearer'\n", echo.URL))
	const ask = `for path in app.git/info/lfs/objects/batch refuse; do
		curl -si -d '{}' -H "Authorization: Bearer $SYLPH_FORGE_TOKEN" "$SYLPH_FORGE_URL/$path"; done; `
	w.clean("--credential", "forge", "--net", "none", "sh", "-c", ask+inside).OK().Prints(fmt.Sprint(len("Bearer "+token)), "403", "searched")
}
