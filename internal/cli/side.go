package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"sylph-sbx/internal/text"
)

// execSide replaces this process with the program sylph-sbx-NAME, which lies
// beside it. Those are apart because their libraries would slow every run.
func execSide(name string, args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program := filepath.Join(filepath.Dir(self), "sylph-sbx-"+name)
	err = syscall.Exec(program, append([]string{program}, args...), os.Environ())
	return text.Hint(fmt.Errorf("cannot run %s: %w", text.Path(program), err),
		"it belongs beside sylph-sbx; install all three programs, as make install does")
}
