package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/text"
)

// unmountWait covers the time that the kernel may take to unmount the overlay of a job that has ended.
const unmountWait = time.Minute

// KeptLayer is a Layer that is ready, and only has to be kept from a second mount,
// which would corrupt it.
type KeptLayer struct{ Upper, Scratch string }

// Folders returns the two.
func (l KeptLayer) Folders() (upper, scratch string) { return l.Upper, l.Scratch }

// Open locks all of the session's layers, whose folders lie side by side: a sandbox holds few locks.
func (l KeptLayer) Open(asked OpenLayer) (*os.File, error) {
	lock, err := filelock.Try(filepath.Dir(filepath.Dir(l.Upper)), filelock.Exclusive, unmountWait)
	if err != nil {
		return nil, fmt.Errorf("cannot open the session's layer on %s: %w", text.Path(asked.Project), err)
	}
	return lock, nil
}
