package sandbox_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"

	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
)

// smallest describes a sandbox with the system's programs and nothing else.
func smallest() sandbox.Config {
	view, err := overlay.Compose([]overlay.Mount{
		{Kind: overlay.ReadOnly, Source: "/usr"},
		{Kind: overlay.ReadOnly, Source: "/bin"},
		{Kind: overlay.ReadOnly, Source: "/lib"},
		{Kind: overlay.ReadOnly, Source: "/lib64", Optional: true},
		{Kind: overlay.Proc, Dest: "/proc"},
		{Kind: overlay.Dev, Dest: "/dev"},
		{Kind: overlay.Tmpfs, Dest: "/run", Size: 1 << 20},
	})
	if err != nil {
		log.Fatal(err)
	}
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		log.Fatal(err)
	}
	return sandbox.Config{Bwrap: bwrap, View: view, UID: 1000, GID: 1000}
}

func Example() {
	box, err := sandbox.Start(smallest())
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	process, err := box.Exec(sandbox.Command{
		Argv:   []string{"sh", "-c", `echo "$GREETING"; test -e /home`},
		Env:    []string{"PATH=/usr/bin:/bin", "GREETING=hello"},
		Stdout: os.Stdout,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("status", process.Wait().ExitStatus())
	// Output:
	// hello
	// status 1
}
