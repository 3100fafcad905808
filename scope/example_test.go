package scope_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"sylph-sbx/scope"
)

// Start holds back a shell until it is inside the scope, so that all it forks is too.
func ExampleScope_Start() {
	ctx := context.Background()
	capped, err := scope.New(ctx, scope.Config{Limits: scope.Limits{Memory: 2 << 30, CPUs: 1.5, Tasks: 512}})
	if err != nil {
		log.Fatal(err)
	}
	defer capped.Close()

	shell := exec.Command("sh", "-c", "read go && exec make")
	gate, _ := shell.StdinPipe()
	if err := shell.Start(); err != nil {
		log.Fatal(err)
	}
	if err := capped.Start(ctx, shell.Process.Pid); err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(gate)
	if shell.Wait() != nil && capped.Overruns().Cause == scope.Memory {
		fmt.Println("make ran out of memory")
	}
}

func ExampleWatch() {
	// This takes 200 MiB, in a PID namespace of its own, and would keep it for a minute.
	const hog = "echo; read go; { head -c 200M /dev/zero; sleep 60; } | tail >/dev/null"
	shell := exec.Command("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "sh", "-c", hog)
	gate, _ := shell.StdinPipe()
	ready, _ := shell.StdoutPipe()
	if err := shell.Start(); err != nil {
		log.Fatal(err)
	}
	if _, err := io.CopyN(io.Discard, ready, 1); err != nil {
		log.Fatal(err)
	}

	proc, err := os.Open(fmt.Sprintf("/proc/%d/root/proc", shell.Process.Pid))
	if err != nil {
		log.Fatal(err)
	}
	watchdog, err := scope.Watch(proc, nil, scope.Config{Limits: scope.Limits{Memory: 50 << 20}})
	if err != nil {
		log.Fatal(err)
	}
	defer watchdog.Close()

	fmt.Fprintln(gate)
	fmt.Println("failed:", shell.Wait() != nil)
	fmt.Println("for memory:", watchdog.Overruns().Cause == scope.Memory)
	// Output:
	// failed: true
	// for memory: true
}
