package gitdir

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"sylph-sbx/tests/assert"
)

func envPaths(dir string, s Secrets) (names []string) {
	for _, file := range s.EnvFiles {
		names = append(names, strings.TrimPrefix(file.Path, dir+"/"))
	}
	return names
}

func TestEnvFiles(t *testing.T) {
	dir := checkout(t)
	sh(t, dir, `mkdir -p app/deep/er venv/.env data out node_modules/x target/debug; git init -q third/party/lib
		(cd data; seq 1100 | xargs touch); touch target/CACHEDIR.TAG out/.env; printf '/out\n.env.s*\n!.env.sample\n' >.gitignore
		for f in .env .env.example .env.staged .env.sample app/.env.local app/deep/er/.env app/deep/real data/.env.odd \
			out/.env.full node_modules/x/.env target/debug/.env third/party/lib/.env third/party/lib/.env.example; do echo $f >$f; done
		ln -s deep/real app/.env; ln -s .env.example .env.link; ln -s /dev/null .env.null; ln -s .git/index .env.git
		git -C third/party/lib add .env.example
		git add -f .env.example .env.staged; git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),.env`)
	got := assert.Must(Survey(dir).Secrets([]string{dir + "/.env", dir + "/.env.staged", dir + "/gone", "/etc/passwd"}, nil, nil))
	want := []string{".env", "app/.env.local", "app/deep/er/.env", "app/deep/real", "data/.env.odd", "out/.env.full", "third/party/lib/.env"}
	if diff := cmp.Diff(want, envPaths(dir, got)); diff != "" || !got.Whole {
		t.Errorf("whole: %v\n%s", got.Whole, diff)
	}
}

func TestListingsHoldUntilAFolderChanges(t *testing.T) {
	dir := checkout(t)
	sh(t, dir, "mkdir -p $(seq -f p/%g/src 300); touch p/7/src/.env")
	time.Sleep(settled + 10*time.Millisecond)
	listings := assert.Must(Survey(dir).Secrets(nil, nil, nil)).Listings

	// Only a search that believes its listings misses the file.
	doctored := bytes.ReplaceAll(listings, []byte(".env/"), nil)
	if got := assert.Must(Survey(dir).Secrets(nil, doctored, nil)); got.EnvFiles != nil || got.Listings != nil {
		t.Errorf("the folders were listed again: %v", got.EnvFiles)
	}
	sh(t, dir, "touch -r p/9/src was; mkdir p/9/src/new; touch p/9/src/new/.env; touch -r was p/9/src")
	for _, listings := range [][]byte{listings, listings[:len(listings)/2]} {
		got := envPaths(dir, assert.Must(Survey(dir).Secrets(nil, listings, nil)))
		if diff := cmp.Diff([]string{"p/7/src/.env", "p/9/src/new/.env"}, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestIgnoreRulesReadAsGitDoes(t *testing.T) {
	dir := checkout(t)
	const file = "x/y/.env.local"
	sh(t, dir, "mkdir -p x/y; touch "+file)
	r := Survey(dir).own
	_ = flag.Set("rapid.seed", "1")
	rule := rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y", "*", "**", ".env", ".env*", "*.local", "[!x]", "#"}), 1, 3)
		return rapid.SampledFrom([]string{"", "", "/", "!", "!/"}).Draw(t, "start") + strings.Join(parts.Draw(t, "parts"), "/") +
			rapid.SampledFrom([]string{"\n", "\n", "/\n", " \n", "\r\n"}).Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range []string{".git/info/exclude", ".gitignore", "x/.gitignore"} {
			if err := os.WriteFile(dir+"/"+name, []byte(strings.Join(rapid.SliceOfN(rule, 0, 3).Draw(t, name), "")), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		want := exec.Command("git", "-C", dir, "check-ignore", "-q", file).Run() == nil
		if got := (ignoreFiles{}).standing(r, dir+"/"+file) >= ignored; got != want {
			t.Fatalf("ignored: %v; git says %v", got, want)
		}
	})
}
