package stress

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/tests/harness"
)

// A run is one job, or one session's life.
type run struct {
	*world
	*rand.Rand
	name string
	tick time.Duration
}

var (
	cheapKinds = []func(*run){
		(*run).exit, (*run).signal, (*run).kill, (*run).hog, (*run).pipe, (*run).orphans,
		(*run).lock, (*run).timeout, (*run).cow, (*run).session, (*run).kill, (*run).signal,
	}
	// kinds take turns. Those that cost several runs' time come once, at the end of a round.
	kinds = append(slices.Repeat(cheapKinds, 3), (*run).paced, (*run).paused, (*run).checkpoints, (*run).build)
)

func (r *run) start(kind func(*run)) {
	r.note("runs")
	kind(r)
}

func pick[T any](r *run, choices ...T) T { return choices[r.IntN(len(choices))] }

// job returns a command line that adds one feature to a script.
func (r *run) job(script string, flags ...string) []string {
	feature := pick(r, "", "", "--net none", "--net public", "--volume shared:/shared", "--queue --memory 20%",
		"--lock other", "--mask secret", "--blacklist")
	return slices.Concat(strings.Fields(feature), flags, []string{"--", "sh", "-c", script})
}

// pause lasts from nothing to a few start-ups, mostly little.
func (r *run) pause() { time.Sleep(time.Duration(r.ExpFloat64() * 60 * float64(r.tick))) }

// fullDisk is how we say it, and how dash and git do.
var fullDisk = regexp.MustCompile(`(?i)no space left|echo: I/O error|failed to write new configuration file`)

// expect reports whether the status is one of those wanted. On a full disk a
// refusal that says so is right too.
func (r *run) expect(result harness.Result, statuses ...int) bool {
	switch crashed := strings.Contains(result.Stderr, "goroutine "); {
	case !crashed && slices.Contains(statuses, result.Code):
		return true
	case !crashed && r.holder != 0 && fullDisk.MatchString(result.Stderr):
		r.note("commands were refused for want of space")
	default:
		r.t.Errorf("%s: want status %v\n%s", r.name, statuses, result)
	}
	return false
}

func (r *run) exit() {
	status := r.IntN(100)
	r.expect(r.sbx(r.job("exit "+strconv.Itoa(status))...), status)
}

func (r *run) signal() { r.interrupt(pick(r, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)) }

func (r *run) kill() { r.interrupt(syscall.SIGKILL) }

func (r *run) interrupt(signal syscall.Signal) {
	process := r.Start(r.command(r.job("sleep 9999 & exec sleep 9999")...))
	r.pause()
	_ = process.Process.Signal(signal) // a full disk may have ended it
	r.expect(process.Wait(), 128+int(signal))
}

func (r *run) hog() {
	result := r.sbx(r.job("exec dd if=/dev/zero of=/dev/null bs=200M", "--memory", "50M")...)
	if r.expect(result, 137) && !strings.Contains(result.Stderr, "memory") {
		r.t.Errorf("%s: the cause is not memory\n%s", r.name, result)
	}
}

func (r *run) pipe() {
	data := strings.Repeat(r.name, r.IntN(50_000))
	cmd := r.command(r.job("cat")...)
	cmd.Stdin = strings.NewReader(data)
	if result := r.Start(cmd).Wait(); r.expect(result, 0) && result.Stdout != data {
		r.t.Errorf("%s: %d bytes went in and %d came out", r.name, len(data), len(result.Stdout))
	}
}

func (r *run) orphans() {
	r.expect(r.sbx(r.job(`for i in 1 2 3; do setsid sh -c 'trap "" TERM; sleep 9999' & done`)...), 0)
}

// lock fails if two jobs hold it at once.
func (r *run) lock() {
	r.expect(r.sbx(r.job("mkdir held && sleep 0.02 && rmdir held", "--lock", "one")...), 0)
}

func (r *run) timeout() { r.expect(r.sbx(r.job("sleep 9999", "--timeout", "100ms")...), 124) }

func (r *run) cow() {
	r.expect(r.sometimesKilled(1, "--cow="+r.name, "--", "sh", "-c", "echo changed >kept; touch stray"), 0, 137)
}

func (r *run) session() {
	ending := pick(r, "wait", "stop", "kill")
	script := "sleep 9999"
	if ending == "wait" {
		script = "echo done"
	}
	if !r.expect(r.sbx("spawn", "shell", "--background", "--memory", "5%", "--name", r.name, "--prompt", script), 0) {
		return
	}
	r.pause()
	switch ending {
	case "stop":
		r.expect(r.sbx("stop", r.name), 0)
	case "kill":
		r.killSupervisor(r.name)
	}
	if result := r.sbx("wait", r.name); ending == "wait" && r.holder == 0 {
		r.expect(result, 0)
	}
}
