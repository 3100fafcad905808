package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// explainNotRun says why a program did not start, and what would let it in.
func (j *Job) explainNotRun(name string, failure error) error {
	if !errors.Is(failure, fs.ErrNotExist) {
		return fmt.Errorf("cannot run %s: %w", text.Quote(name), failure)
	}
	if variable, _, assigns := strings.Cut(name, "="); assigns {
		return text.Hint(notFound{text.Quote(variable) + "=… is no command", failure},
			"set it before sylph-sbx, and let it in with --env %s", text.Quote(variable))
	}
	err := notFound{text.Quote(name) + ": command not found", failure}
	if !j.config.View.Shows("/usr") {
		return text.Hint(err, "the image has no such program, or lacks its interpreter")
	}
	found, _ := exec.LookPath(name)
	if found == "" {
		return err
	}
	found, _ = filepath.Abs(found)
	target, _ := overlay.Resolve(found)
	entry, _ := overlay.Resolve(filepath.Dir(found))

	var flags []string
	for _, file := range []string{filepath.Join(entry, filepath.Base(found)), target} {
		if dir := text.ShellPath(filepath.Dir(file)); !j.config.View.Shows(file) && !slices.Contains(flags, dir) {
			flags = append(flags, "--ro", dir)
		}
	}
	if len(flags) == 0 {
		return text.Hint(err, "%s is visible, but not the interpreter or the link that it needs; "+
			"let that in with --ro", text.Path(found))
	}
	err.text = fmt.Sprintf("%s is at %s on the host, which the sandbox hides", text.Quote(name), text.Path(found))
	return text.Hint(err, "let it in with %s", strings.Join(flags, " "))
}

// notFound replaces the words of ENOENT, and keeps its meaning.
type notFound struct {
	text  string
	cause error
}

func (e notFound) Error() string { return e.text }
func (e notFound) Unwrap() error { return e.cause }
