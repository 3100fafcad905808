package scope

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestCapsAreReadBack(t *testing.T) {
	limits := Limits{Memory: 100<<20 + 1, CPUs: 0.5, Tasks: 64}
	for _, test := range []struct {
		file, text string
		want       []string
	}{
		{"pids.max", "64\n", nil},
		{"pids.max", "max\n", []string{"pids"}},
		{"cpu.max", "max 100000\n", []string{"cpu"}},
		{"cpu.max", "100000 100000\n", []string{"cpu"}},
		{"cpu.max", "", []string{"cpu"}},
		{"memory.max", "max\n", []string{"memory"}},
		{"memory.max", "209715200\n", []string{"memory"}},
	} {
		dir := t.TempDir()
		files := map[string]string{
			"memory.max": "104857600\n", "memory.swap.max": "0\n", "cpu.max": "50000 100000\n", "pids.max": "64\n",
		}
		files[test.file] = test.text
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := cgroup(dir).unapplied(limits); !slices.Equal(got, test.want) {
			t.Errorf("with %s = %q, %q are unapplied, want %q", test.file, test.text, got, test.want)
		}
	}
}

func TestOnlyACapThatFailedIsBlamed(t *testing.T) {
	// A letter is a second: the event of the Own cap, the Budget or Another
	// scope's cap, a Kill, or the End of the scope by a kill.
	for story, want := range map[string][]Cause{
		"OK":                                 {Memory},
		"O.....K":                            {Memory},
		"OBK":                                {Memory},
		"OKK":                                {Memory, Memory},
		"OK.BK":                              {Memory, SharedMemory},
		"BK.OK":                              {SharedMemory, Memory},
		"B.....E":                            {SharedMemory},
		"A.BE":                               {SharedMemory},
		"B.AE":                               {Memory},
		"AK":                                 {HostMemory},
		"E":                                  {HostMemory},
		"OB" + strings.Repeat(".", 30) + "K": {HostMemory},
	} {
		counts, now := oomCounts{budget: 5, scopes: 7}, time.Now()
		history := oomHistory{counts: counts}
		var got []Cause
		for _, event := range story {
			now = now.Add(time.Second)
			switch event {
			case 'O':
				counts.own++
				counts.scopes++
			case 'B':
				counts.budget++
			case 'A':
				counts.scopes++
			case 'K', 'E':
				got = append(got, history.explain(now, event == 'E'))
			}
			history.note(counts, now)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gives causes %d, want %d", story, got, want)
		}
	}
}

func TestOnChangeWakesAtEachNotice(t *testing.T) {
	// Like an events file, a FIFO tells pollers of every write, read or not.
	dir := t.TempDir()
	if err := syscall.Mkfifo(dir+"/events", 0o600); err != nil {
		t.Fatal(err)
	}
	events, err := os.OpenFile(dir+"/events", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer events.Close()
	calls := make(chan struct{}, 8)
	defer cgroup(dir).onChange("events", func() { calls <- struct{}{} })()
	for i := range 3 {
		select {
		case <-calls:
		case <-time.After(time.Minute):
			t.Fatalf("no call follows notice %d", i)
		}
		if _, err := events.WriteString("oom"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWatchRefusesTheCallersNamespace(t *testing.T) {
	for _, path := range []string{"/proc", t.TempDir()} {
		dir, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer dir.Close()
		if watchdog, err := Watch(dir, nil, Config{}); err == nil {
			watchdog.Close()
			t.Errorf("it watches %s", path)
		}
	}
}

func TestAbsentBusIsNoManagerAndASilentOneIsNot(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", dir)
	if _, err := New(t.Context(), Config{}); !errors.Is(err, ErrNoManager) {
		t.Errorf("without a bus: %v", err)
	}

	silent, err := net.Listen("unix", filepath.Join(dir, "bus"))
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	capped, err := New(ctx, Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer capped.Close()
	if err := capped.Start(ctx, os.Getpid()); !errors.Is(err, context.Canceled) {
		t.Errorf("with a silent bus: %v", err)
	}
}
