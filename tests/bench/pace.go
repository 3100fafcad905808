package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"sylph-sbx/internal/text"
	"sylph-sbx/tests/harness"
)

// steps is how many heavy files, crates or packages a build has.
const steps = 16

// A build is a script that takes its number of jobs as $1, and one that undoes it.
type build struct{ script, clean string }

func paceCxx(b *bench) {
	for i := range steps {
		b.Write(fmt.Sprintf("u%d.cc", i), "#include <regex>\nbool f(const std::string& s) { return std::regex_search(s, std::regex(\"a+b\")); }\n")
	}
	b.Write("Makefile", "all: $(patsubst %.cc,%.o,$(wildcard *.cc))\n")
	b.pace(build{"make -s -j$1", "rm -f *.o"})
}

func paceCargo(b *bench) {
	b.cargoWorkspace(steps)
	b.pace(build{"cargo build -q -j$1", "rm -rf target"})
}

func paceGo(b *bench) {
	var source strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&source, "func F%d(m map[string]int) (n int) { for k, v := range m { n += len(k) * v * %[1]d }; return }\n", i)
	}
	for i := range steps {
		b.Write(fmt.Sprintf("p%d/p.go", i), "package p\n"+source.String())
	}
	b.Write("go.mod", "module sample\n\ngo 1.26\n")
	// A new constant in each package outdates the build cache.
	b.pace(build{"go build -buildvcs=false -p $1 ./...", `for p in p*/; do echo "package p; const Now = $(date +%s%N)" >$p/now.go; done`})
}

// pace races a build at -j16 under a cap that fits three of its steps against the
// numbers of jobs that fit, and then under caps that it fits against --pace off.
func (b *bench) pace(project build) {
	b.Git()
	cpus := strconv.Itoa(runtime.NumCPU())
	at := func(name string, jobs int, prefix ...string) rival {
		timed := b.command(fmt.Sprintf("%s, -j%d", name, jobs), append(prefix, "sh", "-c", project.script, "sh", strconv.Itoa(jobs))...)
		return rival{timed.name, func() time.Duration {
			b.Sh(project.clean)
			return timed.run()
		}}
	}
	capped := func(limit int64, pace string) []string {
		return []string{"sylph-sbx", "--cpus", cpus, "--memory", fmt.Sprint(limit), "--pace", pace, "--report", b.Root + "/report"}
	}
	peakAt := func(jobs int) int64 {
		at("", jobs, capped(6<<30, "off")...).run()
		var report struct {
			Peak int64 `json:"peak_memory_bytes"`
		}
		b.check(json.Unmarshal([]byte(b.Read(b.Root+"/report")), &report))
		return report.Peak
	}
	tight, whole := peakAt(3)*11/10, peakAt(steps)

	fmt.Printf("under %s, a tenth more than -j3 takes\n", text.Bytes(tight))
	var rivals []rival
	for _, jobs := range slices.Compact([]int{min(runtime.NumCPU(), 3), 3}) {
		rivals = append(rivals, at("bare", jobs))
	}
	if b.Command("systemd-run", "--user", "--scope", "--quiet", "true").Run() == nil {
		rivals = append(rivals, at("systemd-run", 3, systemdRun(tight)...))
	}
	b.race(append(rivals, at("sylph-sbx", steps, capped(tight, "on")...))...)

	fmt.Printf("under caps that it fits: -j%d takes %s\n", steps, text.Bytes(whole))
	b.race(
		at("--pace off", steps, capped(whole*5/4, "off")...),
		at("at 80% of its cap", steps, capped(whole*5/4, "on")...),
		at("at 40% of its cap", steps, capped(whole*5/2, "on")...),
	)
}

func systemdRun(memory int64) []string {
	return []string{"systemd-run", "--user", "--scope", "--quiet", "-p", fmt.Sprint("MemoryMax=", memory), "-p", "MemorySwapMax=0"}
}

// governor measures the supervisor's CPU time beside processes that do nothing.
func governor(b *bench) {
	const settle, span = 3 * time.Second, 15 * time.Second
	var rows [][]string
	for _, count := range []int{0, 500} {
		job := b.startIdler([]string{"sylph-sbx", "sh", "-c", fmt.Sprintf("for i in $(seq %d); do sleep 600 & done; echo up; exec cat", count)})
		b.awaitUp(job)
		time.Sleep(settle)
		before := b.cpuTime(job.Process.Pid)
		time.Sleep(span)
		share := float64(b.cpuTime(job.Process.Pid)-before) / float64(span)
		rows = append(rows, []string{strconv.Itoa(count + 1), fmt.Sprintf("%.2f%%", 100*share)})
		job.stdin.Close()
		b.check(job.Wait())
	}
	b.table([]string{"PROCESSES", "OF A CORE"}, rows)
}

func (b *bench) cpuTime(pid int) (sum time.Duration) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	b.check(err)
	for _, thread := range threads {
		var ran time.Duration
		_, err := fmt.Sscan(b.Read(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, thread.Name())), &ran)
		b.check(err)
		sum += ran
	}
	return sum
}

// toucher is python3 toucher.py MIB ROUNDS SECONDS. It prints how long each round
// over its memory takes, a second apart, and then keeps the memory.
const toucher = `
import sys, time
size, rounds, seconds = map(int, sys.argv[1:])
memory = bytearray(size << 20)
for round in range(rounds):
    began = time.time()
    memory[::4096] = bytes([round % 250 + 1]) * (size << 8)
    print(time.time() - began, flush=True)
    time.sleep(1)
time.sleep(seconds)
`

// beside returns a measurement of a stand-in desktop, which keeps 1,100 MiB of the
// guest's 2 GiB in use, beside jobs of that many MiB. If leaves is not 0, the desktop
// ends after that long.
func beside(jobs, size int, leaves time.Duration) func(*bench) {
	return func(b *bench) {
		b.Write("toucher.py", toucher)
		b.Git()
		var rows [][]string
		for _, prefix := range [][]string{{"sylph-sbx"}, systemdRun(990 << 20), {"env"}} {
			rounds := func() []string { return strings.Fields(b.Read("rounds")) }
			b.Write("rounds", "")
			desktop := b.Start(b.Command("sh", "-c", "exec python3 toucher.py 1100 9999 0 >>rounds"))
			harness.Eventually(b.t, "the desktop is up", func() bool { return len(rounds()) >= 3 })
			quit := func() { _ = desktop.Process.Kill() }
			leaving := time.AfterFunc(cmp.Or(leaves, time.Hour), quit)

			statuses := make(chan string)
			for range jobs {
				job := b.Command(prefix[0], append(slices.Clone(prefix[1:]), "python3", "toucher.py", strconv.Itoa(size), "1", "10")...)
				go func() {
					_ = job.Run()
					statuses <- strconv.Itoa(job.ProcessState.ExitCode())
				}()
			}
			var ends []string
			for range jobs {
				ends = append(ends, <-statuses)
			}
			seen := len(rounds())
			harness.Eventually(b.t, "the desktop has had a round", func() bool { return len(rounds()) > seen || desktop.Ended() })
			fate := "lives"
			if leaving.Stop() && desktop.Ended() {
				fate = "was killed"
			}
			quit()
			desktop.Wait()
			var worst float64
			for _, round := range rounds()[2:] {
				took, _ := strconv.ParseFloat(round, 64)
				worst = max(worst, took)
			}
			rows = append(rows, []string{strings.Replace(prefix[0], "env", "bare", 1), fmt.Sprintf("%.2f", worst), fate, strings.Join(ends, " ")})
		}
		b.table([]string{"JOBS UNDER", "WORST ROUND S", "DESKTOP", "STATUSES"}, rows)
	}
}
