// Command sylph-sbx-tui is the dashboard, which users reach as sylph-sbx tui.
package main

import (
	"errors"
	"os"
	"path/filepath"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/tui"
)

func main() {
	if err := run(); err != nil {
		text.Complain(os.Stderr, err)
		os.Exit(job.ExitRefused)
	}
}

func run() error {
	if len(os.Args) > 1 {
		return text.Hint(errors.New("sylph-sbx-tui takes no arguments"), "see sylph-sbx tui --help")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Records do not depend on the config, so a broken one does not hide them.
	dirs, err := store.Open("")
	if err != nil {
		return err
	}
	return tui.Run(dirs, filepath.Join(filepath.Dir(self), "sylph-sbx"))
}
