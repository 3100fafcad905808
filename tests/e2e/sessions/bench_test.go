package sessions

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sylph-sbx/internal/store"
	"sylph-sbx/tests/harness"
)

// BenchmarkSpawn times spawn --background until it returns.
func BenchmarkSpawn(b *testing.B) {
	e := harness.New(b)
	for b.Loop() {
		name := e.Sbx("spawn", "shell", "--background", "--prompt", "true").OK().Stdout
		b.StopTimer()
		e.Sbx("wait", strings.TrimSpace(name)).OK()
		b.StartTimer()
	}
}

func BenchmarkIdleSupervisor(b *testing.B)        { idleSupervisor(b) }
func BenchmarkSystemdIdleSupervisor(b *testing.B) { idleSupervisor(b) }

// idleSupervisor watches a sleeping agent's supervisor for ten seconds a round.
func idleSupervisor(b *testing.B) {
	w := world{harness.New(b), b}
	w.shell("a", "sleep 3600")
	w.awaitPhase("a", store.PhaseAgent)
	time.Sleep(time.Second)
	proc := fmt.Sprint("/proc/", w.status("a").PID)
	busy := func() (nanoseconds float64) {
		threads, _ := filepath.Glob(proc + "/task/*/schedstat")
		for _, thread := range threads {
			nanoseconds += firstNumber(w.Read(thread))
		}
		return nanoseconds
	}
	before := busy()
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	_, resident, _ := strings.Cut(w.Read(proc+"/status"), "VmRSS:")
	b.ReportMetric(firstNumber(resident)/1024, "MiB")
	b.ReportMetric(100*(busy()-before)/float64(b.Elapsed()), "%core")
	b.ReportMetric(0, "ns/op")
	w.Sbx("stop", "a").OK()
}

func firstNumber(text string) float64 {
	number, _ := strconv.ParseFloat(strings.Fields(text)[0], 64)
	return number
}

// BenchmarkQueries times whole commands with 1,000 sessions and 100,000 events.
// Every session is in the inbox.
func BenchmarkQueries(b *testing.B) {
	const sessions, events = 1000, 100_000
	w := world{harness.New(b), b}
	w.repo()
	w.shell("seed", "touch new", "--repo", ".")
	w.succeeds("seed")
	record, journal := w.Read(w.state("sessions/seed/session.json")), w.Read(w.state("events.jsonl"))
	var all strings.Builder
	for i := 1; i < sessions; i++ {
		name := fmt.Sprint("session-", i)
		w.Write(w.state("sessions/"+name+"/session.json"), strings.ReplaceAll(record, "seed", name))
		all.WriteString(strings.Repeat(strings.ReplaceAll(journal, "seed", name), events/sessions/strings.Count(journal, "\n")+1))
	}
	if err := os.WriteFile(w.state("events.jsonl"), []byte(all.String()), 0o600); err != nil {
		b.Fatal(err)
	}
	for _, query := range []string{"list", "list --json", "inbox", "timeline", "timeline --json session-1"} {
		b.Run(query, func(b *testing.B) {
			for b.Loop() {
				w.Sbx(strings.Fields(query)...).OK().Prints("session")
			}
		})
	}
}
