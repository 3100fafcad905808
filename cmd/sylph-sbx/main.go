// Command sylph-sbx runs commands and coding agents in a rootless sandbox, with
// their memory and CPU capped.
package main

import (
	"os"

	"sylph-sbx/internal/cli"
)

func main() {
	growStack(false)
	os.Exit(cli.Main(os.Args[1:]))
}

// growStack takes at once the stack that planning needs. To double it four times,
// deep in the calls, costs a start 0.4 ms.
//
//go:noinline
func growStack(touch bool) {
	if touch {
		var frame [24 << 10]byte
		_, _ = os.Stdin.Read(frame[:])
	}
}
