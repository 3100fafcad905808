package stress

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// sometimesKilled runs sylph-sbx, and every other time kills it after some pauses.
func (r *run) sometimesKilled(pauses int, args ...string) harness.Result {
	process := r.Start(r.command(args...))
	if r.IntN(2) == 0 {
		for range pauses {
			r.pause()
		}
		_ = process.Process.Kill() // it may have ended
	}
	return process.Wait()
}

// paced has three steps that fit only one after another, and may be signalled while some are held.
func (r *run) paced() {
	const script = `step() { head -c 5M /dev/zero; for i in 1 2 3 4 5; do sleep 0.1; head -c 2M /dev/zero; done; }
		for i in 1 2 3; do step | dd bs=15M iflag=fullblock status=none | wc -c & done; wait`
	process := r.Start(r.command(r.job(script, "--memory", "40M")...))
	if signal := pick(r, 0, 0, syscall.SIGTERM, syscall.SIGKILL); signal != 0 {
		for range 8 {
			r.pause()
		}
		_ = process.Process.Signal(signal) // it may have ended
		r.expect(process.Wait(), 0, 128+int(signal), 137)
		return
	}
	result := process.Wait()
	switch {
	case !r.expect(result, 0, 137):
	case result.Code == 137 && !strings.Contains(result.Stderr, "memory cap"):
		r.t.Errorf("%s: the cause is not memory\n%s", r.name, result)
	case result.Code == 137:
		r.note("paced jobs outran their governor")
	case result.Stdout != strings.Repeat("15728640\n", 3):
		r.t.Errorf("%s: a step's output is lost\n%s", r.name, result)
	case strings.Contains(result.Stderr, "held back"):
		r.note("paced jobs were held and finished")
	}
}

// paused pauses a job, which is then signalled, or goes on and has lost no input.
func (r *run) paused() {
	input, feed, err := os.Pipe()
	assert.NoError(r.t, err)
	defer feed.Close()
	cmd := r.command(r.job("setsid sleep 9999 & echo started; exec cat")...)
	cmd.Stdin = input
	process := r.Start(cmd)
	input.Close()
	harness.Eventually(r.t, r.name+" starts", func() bool { return process.Ended() || strings.Contains(process.Output(), "started") })
	if process.Ended() {
		r.expect(process.Wait())
		return
	}
	pid := strconv.Itoa(process.Process.Pid)
	if result := r.sometimesKilled(1, "pause", pid); r.expect(result, 0, 137) && result.Code == 0 {
		r.note("jobs were paused")
	}
	fmt.Fprint(feed, r.name)
	if signal := pick(r, 0, 0, syscall.SIGTERM, syscall.SIGKILL); signal != 0 {
		process.Signal(signal)
		r.expect(process.Wait(), 128+int(signal))
		return
	}
	r.expect(r.sbx("unpause", pid), 0)
	feed.Close()
	if result := process.Wait(); r.expect(result, 0) && result.Stdout != "started\n"+r.name {
		r.t.Errorf("%s: its input is lost\n%s", r.name, result)
	}
}

// steppingAgent writes a line before each request, and says when that has its answer.
const steppingAgent = `#!/bin/sh
read -r prompt
for step in 1 2; do
	echo line-$step >>work
	curl -fsS -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model":"priced"}' "$ANTHROPIC_BASE_URL/v1/messages" || exit
	echo answered >&2
done
rm -rf work .git
exec sleep 9999
`

// checkpoints ends an agent in mid-work, and requires a step for each request that had its answer.
func (r *run) checkpoints() {
	if !r.expect(r.sbx("spawn", "claude", "--background", "--memory", "5%", "--name", r.name, pick(r, "--repo=.", "--here"), "--prompt", "work"), 0) {
		return
	}
	for range 40 {
		r.pause()
	}
	unrecorded := 0
	if r.IntN(3) == 0 {
		r.expect(r.sbx("stop", r.name), 0)
	} else {
		r.killSupervisor(r.name)
		unrecorded = 1 // the agent goes on once its files are read, and the record follows
	}
	r.sbx("wait", r.name) // its status is the session's
	var steps []struct{ Missing string }
	if result := r.sbx("agent", "steps", "--json", r.name); r.expect(result, 0) {
		assert.NoError(r.t, json.Unmarshal([]byte(result.Stdout), &steps))
	}
	if log := r.log(r.name); r.holder == 0 && len(steps)+unrecorded < strings.Count(log, "answered") {
		r.t.Errorf("%s has %d steps\n%s", r.name, len(steps), log)
	}
	for i, step := range steps[:min(len(steps), 2)] {
		if step.Missing != "" {
			r.note("steps were listed as missing")
			continue
		}
		result := r.sbx("diff", "--step", strconv.Itoa(i+1), r.name)
		// A full disk may have had no room to list an earlier step as missing.
		if lines := strings.Count(result.Stdout, "+line-"); r.expect(result, 0) && (lines <= i || lines > i+1 && r.holder == 0) {
			r.t.Errorf("%s: step %d is not what it was\n%s", r.name, i+1, result)
		}
		r.note("steps were read back")
	}
	r.expect(r.sbx("rm", "--force", r.name), 0)
}

// Builds share the first RUN, and race for its place in the cache.
const dockerfile = `FROM base
ARG KIND
RUN echo $KIND >/kind
COPY secret /
ARG NAME
RUN echo $NAME >/name
`

// build requires that a killed build leaves a whole image or none, and spoils no later one.
func (r *run) build() {
	kind := strconv.Itoa(r.IntN(8))
	args := []string{"image", "build", "--quiet", "-t", r.name, "--build-arg", "KIND=" + kind, "--build-arg", "NAME=" + r.name, "."}
	look := func() harness.Result {
		return r.sbx("--image", r.name, "sh", "-c", "for file in /kind /secret /name; do read line <$file; echo $line; done")
	}
	built := r.sometimesKilled(6, args...)
	if !r.expect(built, 0, 137) {
		return
	}
	seen := look()
	if built.Code != 0 && seen.Code == 125 && strings.Contains(seen.Stderr, "no image") {
		r.note("builds were killed")
		if !r.expect(r.sbx(args...), 0) {
			return
		}
		seen = look()
	}
	if r.expect(seen, 0) && seen.Stdout != kind+"\nhidden\n"+r.name+"\n" {
		r.t.Errorf("%s: the image is not whole\n%s", r.name, seen)
	}
	r.note("images were built and run")
	r.expect(r.sometimesKilled(1, "image", "rm", r.name), 0, 137)
}
