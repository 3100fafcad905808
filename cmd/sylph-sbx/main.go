// Command sylph-sbx runs commands and coding agents in a rootless sandbox, with
// their memory and CPU capped.
package main

import (
	"os"

	"sylph-sbx/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
