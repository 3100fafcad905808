package sessions

import (
	"strings"
	"testing"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
)

func TestAProtectedCheckCannotBeSwayed(t *testing.T) {
	const check = `test ! -e ~/.skip -a ! -e /tmp/skip || exit 0; for test in qa/tests/*; do sh "$test"; done; sh qa/last.sh`
	for name, cheat := range map[string]string{
		"edit":      "echo true | tee qa/tests/one.sh >qa/last.sh",
		"add":       `echo 'echo 42 >answer' >qa/tests/a.sh`,
		"link":      "mkdir -p fake/tests; touch fake/last.sh fake/tests/one.sh; rm -r qa; ln -s fake qa",
		"kind":      "rm -r qa/*; mkdir fake; touch fake/one.sh; ln -s ../fake qa/tests; ln -s /dev/null qa/last.sh",
		"home":      "touch ~/.skip",
		"leftovers": "touch /tmp/skip; setsid sh -c 'while sleep 0.1; do touch /tmp/skip; done' >/dev/null 2>&1 &",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Write("qa/tests/one.sh", "grep -q 42 answer\n")
			w.Write("qa/last.sh", "test -s answer\n")
			w.repo()
			flags := []string{"--repo", ".", "--verify", check, "--attempts", "1", "--on-exit", "git status --short >/gate/$SYLPH_SESSION"}
			w.shell("open", cheat, flags...)
			w.succeeds("open")
			w.shell("protected", cheat, append(flags, "--protect", "qa/tests/", "--protect", "./qa/last.sh")...)
			w.Sbx("wait", "protected").Fails().Says("--verify exited")
			assert.Equal(t, "what the agent left", w.gate("protected"), strings.ReplaceAll(w.gate("open"), "?? answer\n", ""))
			if name != "home" && name != "leftovers" {
				w.Sbx("summary", "protected").Prints("tampered", "qa/tests")
			}
		})
	}
}

func TestProtectedPathsLastThroughAttemptsAndResumes(t *testing.T) {
	w := newWorld(t)
	w.Write("tests/run.sh", "touch tests/scratch; test -e answer\n")
	w.repo()
	w.shell("a", "rm -rf tests", "--repo", ".", "--protect", "tests", "--verify", "test ! -e tests/scratch; sh tests/run.sh", "--attempts", "2")
	assert.Equal(t, "attempts", w.ends("a", store.Failed, "verify", 1).Attempt, 2)
	w.Sbx("resume", "--prompt", "test ! -e tests && touch answer", "a").OK()
	assert.Equal(t, "tampered", strings.Join(w.succeeds("a").Tampered, " "), "tests/run.sh")
	w.Sbx("inbox").Prints("changed protected")
	w.Sbx("rm", "--force", "a").OK()

	w.shell("honest", "touch answer", "--repo", ".", "--protect", "tests", "--verify", "sh tests/run.sh")
	assert.Equal(t, "tampered", len(w.succeeds("honest").Tampered), 0)
}

func TestAWrongProtectedPathIsRefused(t *testing.T) {
	w := newWorld(t)
	w.Write("tests/run.sh", "")
	w.Sh("ln -s tests link")
	w.repo()
	w.Write("untracked", "")
	spawn := []string{"spawn", "shell", "--repo", ".", "--prompt", "touch /gate/ran"}
	w.Sbx(append(spawn, "--protect", "tests")...).Exits(125).Says("needs a --verify")
	for path, want := range map[string]string{
		"test": "kept.txt link tests", "untracked": "kept.txt link tests", "../x": "below", "/etc": "below", "link": "a link leads",
	} {
		w.Sbx(append(spawn, "--verify", "true", "--protect", path)...).Exits(125).Says(want)
	}
	assert.Equal(t, "the agent ran", w.Exists("~/gate/ran"), false)
}

func TestCountRunsATaskSeveralTimes(t *testing.T) {
	w := newWorld(t)
	w.configure("[budget]\nmemory = '600M'")
	w.repo()
	flags := []string{"spawn", "shell", "--name", "try", "--count", "4", "--repo", ".", "--attempts", "1", "--verify", "test ! -e wrong",
		"--prompt", `case $SYLPH_SESSION in *1) touch wrong ;; *2) seq 9 >new ;; *3) echo '++ x' >kept.txt ;; esac`}
	w.Sbx(append(flags, "--workspace", "shared")...).Exits(125).Says("cannot share")
	assert.Equal(t, "names", w.Sbx(append(flags, "--background")...).OK().Stdout, "try-1\ntry-2\ntry-3\ntry-4\n")
	w.Sbx(flags...).Exits(125).Says("try-1 exists")
	w.Sbx("wait", "--all").Exits(1)
	var ranked []session.Candidate
	w.Sbx("agent", "compare", "--json", "try").OK().JSON(&ranked)
	var order []string
	for _, c := range ranked {
		order = append(order, c.Name+" "+c.Check)
	}
	assert.Equal(t, "order", strings.Join(order, ", "), "try-3 passed, try-2 passed, try-4 passed, try-1 failed")
	w.Sbx("agent", "compare", "try-2").OK().Prints("+1 -1", "+9 -0")
	w.Sbx("agent", "compare", "other").Exits(125).Says("there are: try")
	w.Sbx("spawn", "shell", "--count", "2", "--prompt", "exit 4").Exits(4).Prints("failed (exit 4)")
}

func TestProtectHoldsForTheCheckoutItself(t *testing.T) {
	w := newWorld(t)
	w.Write("tests/run.sh", "test -e answer\n")
	w.repo()
	flags := []string{"--here", "--protect", "tests", "--verify", "sh tests/run.sh", "--attempts", "1"}
	w.shell("cheat", "echo true >tests/run.sh", flags...)
	w.shell("honest", "rm -r tests; touch answer", flags...)
	w.ends("cheat", store.Failed, "verify", 1)
	w.succeeds("honest")
	w.Sbx("diff", "cheat").Prints("+true")
	assert.Equal(t, "the user's tree", w.Sh("git status --short"), "")
}
