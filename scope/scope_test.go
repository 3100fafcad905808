package scope

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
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
	before := oomEvents{own: 1, budget: 5, scopes: 7}
	for _, test := range []struct {
		now          oomEvents
		alive, ended Cause
	}{
		{oomEvents{own: 2, budget: 5, scopes: 8}, Memory, Memory},
		{oomEvents{own: 2, budget: 6, scopes: 8}, Memory, Memory},
		{oomEvents{own: 1, budget: 6, scopes: 7}, SharedMemory, SharedMemory},
		{oomEvents{own: 1, budget: 5, scopes: 8}, HostMemory, Memory},
		{before, HostMemory, HostMemory},
	} {
		if alive, ended := test.now.cause(before), test.now.causeOfEnded(before); alive != test.alive || ended != test.ended {
			t.Errorf("%+v gives causes %d and %d, want %d and %d", test.now, alive, ended, test.alive, test.ended)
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
