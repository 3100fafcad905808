package policy_test

import (
	"testing"

	"sylph-sbx/tests/harness"
)

// withExample links the example into place, as its first lines say.
func withExample(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.New(t)
	e.Sh("mkdir -p ~/.config/sylph-sbx && ln -s " + harness.Staged("config-example.toml") + " ~/.config/sylph-sbx/config.toml")
	return e
}

func TestExampleProfileCI(t *testing.T) {
	e := withExample(t)
	e.UseRust()
	e.Write("Cargo.toml", "[package]\nname = \"disc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
	e.Write("src/main.rs", `fn main() { print!("{}", std::fs::read_to_string("/disc/title").unwrap()) }`)
	e.Git()
	e.Sbx("config", "check").OK()
	e.Sbx("--profile", "ci", "pwd").OK().Prints("/work\n")

	e.Write("~/sylph/disc/title", "from the disc")
	e.Sbx("--profile", "ci", "cargo", "run", "--offline").OK().Prints("from the disc").Says("Compiling")
	e.Sbx("--profile", "ci", "cargo", "build", "--offline").OK().Omits("Compiling")
	e.Sbx("--profile", "ci", "touch", "/disc/title").Fails()
	if e.Exists("target") {
		t.Error("the build used the checkout's target folder")
	}
	e.Sh(`git clone -q . ~/second && cd ~/second && echo 'fn main() { print!("second") }' > src/main.rs && touch -d 2020-01-01 src/main.rs`)
	e.Run("sh", "-c", "cd ~/second && sylph-sbx --profile ci cargo run --offline").OK().Prints("second")
}

// withAgents also makes the files that the example asks for.
func withAgents(t *testing.T) *harness.Env {
	e := withExample(t)
	e.Write("README", "project")
	e.Git()
	e.Sh("mkdir -p ~/sylph/shared")
	e.Write("~/.forge-token", "token-of-the-human")
	e.Write("~/sylph/git-credentials", "https://bot:token-for-push@git.example.org\n")
	for _, name := range []string{"decoder", "port"} {
		e.Write("~/sylph/"+name+"/forge-token", "token-of-"+name)
	}
	return e
}

func TestExampleProfileAsASession(t *testing.T) {
	e := withAgents(t)
	e.Write("~/sylph/port/brief.md", `echo round >> .shared/rounds
		echo "$PWD $(cat README) $(cat $FORGE_TOKEN_FILE) [$(git status --porcelain)]"`)
	for range 2 { // the second finds the first's clone, with the mount point in it
		e.Sbx("spawn", "shell", "--profile", "port", "--loop", "0", "--net", "allowlist", "--memory", "200M").
			OK().Prints("/work project token-of-port []")
	}
	if got := e.Read("~/sylph/shared/rounds"); got != "round\nround\n" {
		t.Errorf("the host reads %q", got)
	}
}

func TestExampleProfilesShareAFolder(t *testing.T) {
	e := withAgents(t)
	e.Sbx("--profile", "decoder", "sh", "-c",
		"echo frames > .shared/result && echo note > /exchange/note && touch /target/mine").OK()
	e.Sbx("--profile", "port", "sh", "-c", "cat .shared/result /exchange/note && ! test -e /target/mine").
		OK().Prints("frames\nnote\n")
	if got := e.Read("~/sylph/shared/result"); got != "frames\n" {
		t.Errorf("the host reads %q", got)
	}
	inside := e.Sbx("--profile", "port", "git", "status", "--porcelain").OK().Stdout
	if outside := e.Sh("git status --porcelain"); inside+outside != "" {
		t.Errorf("git status is %q inside and %q outside", inside, outside)
	}

	const search = `cat "$FORGE_TOKEN_FILE"; env; grep -rs token- ~ /run/secrets /work /exchange; true`
	for name, other := range map[string]string{"decoder": "port", "port": "decoder"} {
		for _, widen := range []string{"--whitelist", "--blacklist", "--ro=~"} {
			e.Sbx("--profile", name, widen, "sh", "-c", search).OK().
				Prints("token-of-"+name).Omits("token-of-"+other, "token-of-the-human", "token-for-push")
		}
	}
	e.Sbx("--no-config", "--blacklist", "sh", "-c", search).Prints("token-of-port", "token-of-the-human", "token-for-push")
}
