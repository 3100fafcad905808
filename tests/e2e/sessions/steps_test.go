package sessions

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// useSteppingClaude takes the prompt's last line for a script, in which ask is a request to the model.
func (w world) useSteppingClaude() {
	w.useClaude()
	w.Write("~/bin/scripted", `#!/bin/sh
ask() { curl -fsS -o /dev/null -w '%{time_total}\n' -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model":"priced"}' "$ANTHROPIC_BASE_URL/v1/messages" >>/gate/times; }
read -r line
script=$(printf '%s\n' "$line" | jq -r .message.content 2>/dev/null || { echo "$line"; cat; })
set -e
eval "$(printf '%s\n' "$script" | tail -n 1)"
echo '{"type":"result","subtype":"success","is_error":false,"result":"All done."}'
`)
}

func (w world) steps(name string) (steps []store.Step) {
	w.t.Helper()
	w.Sbx("agent", "steps", "--json", name).OK().JSON(&steps)
	return steps
}

func TestEveryStepCanBeGotBack(t *testing.T) {
	for _, start := range []string{"--repo=.", "--here"} {
		t.Run(start, func(t *testing.T) {
			w := newWorld(t)
			w.useSteppingClaude()
			w.Write(".gitignore", "out\n")
			w.repo()
			w.Sbx("spawn", "claude", "--name", "a", start, "--prompt",
				"ask; echo one >first; ask; ask; git add .; git commit -qm committed; echo two >second; echo x >out; ask; rm -rf .git first second kept.txt; ask").OK()
			var summary []string
			for _, step := range w.steps("a") {
				summary = append(summary, fmt.Sprint(step.Number, step.CostUSD, step.Paths, step.Missing))
			}
			assert.Equal(t, "steps", strings.Join(summary, "; "), "1 1 [first]; 2 3 [second]; 3 4 [first kept.txt second]")
			w.Sbx("diff", "--step", "1", "a").OK().Prints("+one").Omits("+two")
			for _, command := range []string{"diff", "handoff", "resume"} {
				w.Sbx(command, "--step", "0", "a").Exits(125).Says("no step 0; it has 1 to 3")
			}
			w.Sbx("handoff", "--step", "2", "a").OK().Prints("sylph/a\n")
			assert.Equal(t, "the branch", w.Sh("git show sylph/a:first sylph/a:second; git log -1 --format=%s sylph/a~"), "one\ntwo\ncommitted\n")
			w.Sbx("rm", "a").Exits(125)

			w.Sbx("resume", "--step", "2", "--prompt", "git fsck; { git log -1 --format=%s; git status --short; cat out; } >/gate/seen; echo later >>first", "a").OK()
			assert.Equal(t, "what the agent found", w.gate("seen"), "committed\n?? second\nx\n")
			w.Sbx("resume", "--step", "1", "--prompt", "{ git status --short; cat first; } >/gate/seen", "a").OK()
			assert.Equal(t, "what the agent found", w.gate("seen"), "?? first\none\n")
			w.Sbx("diff", "--step", "5", "a").OK().Prints("+later") // what the second rewind would have lost
		})
	}
}

func TestACheckpointOverTheLimitIsMissingAndFailsNoRequest(t *testing.T) {
	w := newWorld(t)
	w.useSteppingClaude()
	w.repo()
	w.Sbx("spawn", "claude", "--name", "a", "--repo", ".", "--prompt", "truncate -s 2G huge; ask; ask; mv huge small; : >small; ask").OK()
	w.Sbx("agent", "steps", "a").OK().Prints("missing: its files take 2 GiB", "small")
	assert.Equal(t, "steps", len(w.steps("a")), 2)
	w.Sbx("diff", "--step", "1", "a").Exits(125).Says("is missing")
}

func TestAFolderThatBecomesALinkIsAStep(t *testing.T) {
	w := newWorld(t)
	w.useSteppingClaude()
	w.Write("lib/file", "")
	w.repo()
	w.Sbx("spawn", "claude", "--name", "a", "--repo", ".", "--prompt", "mv lib moved; ln -s moved lib; ask").OK()
	assert.Equal(t, "paths", fmt.Sprint(w.steps("a")[0].Paths), "[lib lib/file moved/file]")
}

func largeCheckout(b *testing.B, tracked, ignored int) world {
	w := world{harness.New(b), b}
	w.Write("~/gate/.keep", "")
	w.Write(".gitignore", "node_modules\n")
	w.Sh(fmt.Sprintf(`for d in $(seq %d); do mkdir -p src/$d; for f in $(seq 50); do echo $d $f >src/$d/$f; done; done
for d in $(seq %d); do mkdir -p node_modules/$d; (cd node_modules/$d; seq 1000 | xargs touch); done`, tracked/50, ignored/1000))
	w.Sh("git config --global gc.auto 0")
	w.Git()
	w.Sh("git gc -q; sleep 1; git status")
	return w
}

// BenchmarkHere times spawn --here --background until it returns, with the view fixed.
func BenchmarkHere(b *testing.B) {
	w := largeCheckout(b, 5_000, 100_000)
	for b.Loop() {
		name := w.Sbx("spawn", "shell", "--here", "--background", "--prompt", "true").OK().Stdout
		b.StopTimer()
		w.Sbx("wait", strings.TrimSpace(name)).OK()
		b.StartTimer()
	}
}

// BenchmarkCheckpoint reports how long a request to the mock takes after one file of 10,000 has changed.
func BenchmarkCheckpoint(b *testing.B) {
	w := largeCheckout(b, 10_000, 0)
	w.useSteppingClaude()
	for b.Loop() {
		w.Sbx("spawn", "claude", "--repo", ".", "--prompt", "for i in $(seq 20); do sleep 0.1; echo $i >>src/1/1; ask; done").OK()
	}
	var times []time.Duration
	for _, seconds := range strings.Fields(w.gate("times")) {
		times = append(times, assert.Must(time.ParseDuration(seconds+"s")))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Microseconds())/1000, "ms/request")
}
