package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"sylph-sbx/internal/text"
)

// pipe tries large writes and small ones, as a seccomp filter costs time with every call.
func pipe(b *bench) {
	for _, writer := range []string{"dd if=/dev/zero bs=64K count=16K", "head -c 1G /dev/zero"} {
		line := `"$@" ` + writer + ` | wc -c | grep -qx 1073741824`
		b.race(
			b.command(writer, "sh", "-c", line, "sh"),
			b.command("sylph-sbx", "sh", "-c", line, "sh", "sylph-sbx", "--cpus", strconv.Itoa(runtime.NumCPU()), "--"),
		)
	}
}

// idleJob says that it is up, and ends when its input does.
var idleJob = []string{"sh", "-c", "echo up; exec cat"}

type idler struct {
	*exec.Cmd
	stdin  io.Closer
	stdout io.Reader
	stderr strings.Builder
}

func (b *bench) startIdler(argv []string) *idler {
	job := &idler{Cmd: b.Command(argv[0], argv[1:]...)}
	job.Stderr = &job.stderr
	var err error
	job.stdin, err = job.StdinPipe()
	b.check(err)
	job.stdout, err = job.StdoutPipe()
	b.check(err)
	b.check(job.Start())
	return job
}

func (b *bench) awaitUp(job *idler) {
	if _, err := bufio.NewReader(job.stdout).ReadString('\n'); err != nil {
		b.t.Fatalf("a job did not start: %v\n%s", job.Wait(), &job.stderr)
	}
}

// together returns a rival that has count jobs alive at once, all of which must
// succeed. Its time is per job.
func (b *bench) together(name string, count int, argv []string) rival {
	return rival{fmt.Sprintf("%s, %d jobs", name, count), func() time.Duration {
		began := time.Now()
		jobs := make([]*idler, count)
		for i := range jobs {
			jobs[i] = b.startIdler(argv)
		}
		for _, job := range jobs {
			b.awaitUp(job)
		}
		for _, job := range jobs {
			job.stdin.Close()
		}
		for _, job := range jobs {
			if err := job.Wait(); err != nil {
				b.t.Fatalf("one of %d jobs failed: %v\n%s", count, err, &job.stderr)
			}
		}
		return time.Since(began) / time.Duration(count)
	}}
}

func crowd(b *bench) {
	reference, ours := b.reference(idleJob...), append([]string{"sylph-sbx", "--"}, idleJob...)
	unwatched := append([]string{"sylph-sbx", "--enforce", "off", "--"}, idleJob...)
	b.race(
		b.together("sylph-sbx", 10, ours),
		b.together("sylph-sbx", 30, ours),
		b.together("sylph-sbx", 100, ours),
		b.together("--enforce off", 10, unwatched),
		b.together("--enforce off", 100, unwatched),
		b.together("reference-bwrap", 10, reference),
		b.together("reference-bwrap", 100, reference),
	)
}

func memory(b *bench) {
	b.Sbx("true").OK() // the first run of all copies /etc
	job := b.startIdler(append([]string{"sylph-sbx", "--"}, idleJob...))
	b.awaitUp(job)
	var rows [][]string
	var total, private int64
	pid := strconv.Itoa(job.Process.Pid)
	for _, name := range []string{"supervisor", "bwrap", "init"} {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		b.check(err)
		size := func(field string) int64 {
			kib, err := strconv.ParseInt(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
			b.check(err)
			return kib << 10
		}
		rows = append(rows, []string{name, text.Bytes(size("VmRSS")), text.Bytes(size("RssAnon"))})
		total, private = total+size("VmRSS"), private+size("RssAnon")
		pid = strings.TrimSpace(b.Sh("pgrep --oldest --parent " + pid))
	}
	b.table([]string{"PROCESS", "RESIDENT", "NOT SHARED"}, append(rows, []string{"together", text.Bytes(total), text.Bytes(private)}))
	job.stdin.Close()
	b.check(job.Wait())
}
