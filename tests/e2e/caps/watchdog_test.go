package caps_test

import (
	"runtime"
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

// Each script keeps its memory for several looks of the watchdog.
const (
	eightForks = `
import os, sys, time
shared = bytearray(b"x") * (100 << 20)
for _ in range(8):
    if os.fork() == 0:
        if sys.argv[1] == "write":
            shared[:30 << 20:4096] = b"y" * (30 << 8)
            time.sleep(60)
        time.sleep(1)
        os._exit(0)
for _ in range(8):
    os.wait()
`
	mappedFile = `
import mmap, os, time
fd = os.open("/dev/shm/frames", os.O_CREAT | os.O_RDWR)
os.ftruncate(fd, 120 << 20)
frames = mmap.mmap(fd, 0)
frames[::4096] = b"x" * (120 << 8)
time.sleep(0.7)
`
	// The child waits to open the FIFO between vfork and exec.
	slowVfork = `
import os
big = bytearray(b"x") * (120 << 20)
os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "fifo", os.O_RDONLY, 0)])
`
	freed = `
import mmap, time
kept = [mmap.mmap(-1, 110 << 20, flags=mmap.MAP_PRIVATE) for _ in range(3)]
for one in kept:
    one[::4096] = b"x" * (110 << 8)
    time.sleep(0.3)
    one.madvise(mmap.MADV_FREE)
`
	nameless = `
import mmap, time
shared = mmap.mmap(-1, 300 << 20)
shared[::4096] = b"x" * (300 << 8)
time.sleep(60)
`
	mainThreadGone = `
import ctypes, threading, time
def hog():
    time.sleep(0.1)
    big = bytearray(b"x") * (300 << 20)
    time.sleep(60)
threading.Thread(target=hog).start()
ctypes.CDLL(None).pthread_exit(None)
`
)

func TestWatchdogCountsEachPageOnce(t *testing.T)     { testCounting(t) }
func TestRootWatchdogCountsEachPageOnce(t *testing.T) { testCounting(t) }

func testCounting(t *testing.T) {
	for _, test := range []struct {
		name, script, command string
		spared                bool
	}{
		{"eight forks that share", eightForks, "python3 job.py read", true},
		{"eight forks that write", eightForks, "python3 job.py write", false},
		{"a mapped file in /dev/shm", mappedFile, "python3 job.py", true},
		{"a shared mapping of no file", nameless, "python3 job.py", false},
		{"a child before exec", slowVfork, "mkfifo fifo; (sleep 1; : >fifo) & python3 job.py", true},
		{"a process without its main thread", mainThreadGone, "python3 job.py", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			e.Write("job.py", test.script)
			j := start(t, e, "--memory 200M --shm 150M --pace off", "PATH=/usr/bin:$PATH; "+test.command)
			if !test.spared {
				j.ends(137, "memory")
			} else if r := j.ends(0, "exit"); r.Peak < 100*mib || r.Peak > 200*mib {
				t.Errorf("the peak is %d MiB", r.Peak/mib)
			}
		})
	}
}

func TestWatchdogDoesNotCountPagesThatWereGivenBack(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("--memory", "200M", "/usr/bin/python3", "-c", freed).OK()
	e.Sbx("--memory", "200M", "/usr/bin/python3", "-c", strings.Replace(freed, "FREE", "NORMAL", 1)).Exits(137)
}

func TestWatchdogDoesNotCountTheHostsTmpfs(t *testing.T) {
	t.Parallel()
	onSmallDisk(harness.New(t), 100*mib, `head -c 80M /dev/zero >input; sylph-sbx --memory 40M /usr/bin/python3 -c '
import mmap, time
input = open("input", "rb"); pages = mmap.mmap(input.fileno(), 0, prot=mmap.PROT_READ); pages.find(b"x"); time.sleep(0.7)'`).OK()
}

func TestWatchdogJobsKeepToTheirOwnCPUs(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const script = "taskset -c 0-1023 sh -c 'echo nproc $(nproc) $(grep Cpus_allowed_list /proc/self/status) end'; cat"
	first := start(t, e, "--cpus 1", script).awaits("end")
	second := start(t, e, "--cpus 0.7", script).awaits("end")
	outputs := []string{first.finish().OK().Prints("nproc 1 ").Stdout, second.finish().OK().Prints("nproc 1 ").Stdout}
	if (outputs[0] != outputs[1]) != (runtime.NumCPU() > 1) {
		t.Errorf("on %d CPUs the jobs got %q", runtime.NumCPU(), outputs)
	}
}

// The watchdog starts a moment after the job, which can be over by then.
func TestInstantJobAtItsTaskCapIsExplained(t *testing.T) {
	t.Parallel()
	start(t, harness.New(t), "--tasks 16", strings.Repeat("sleep 60 & ", 16)).ends(2, "tasks")
}

func TestRootSessionLosesOnlyItsNewestTasks(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const script = `for i in $(seq 60); do sleep 60 & done; wait $!; [ $? = 137 ] && exit 7`
	e.Sbx("spawn", "shell", "--net", "none", "--tasks", "30", "--prompt", script).Exits(7)
}
