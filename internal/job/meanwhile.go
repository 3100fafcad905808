package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"sylph-sbx/internal/plan"
)

// The slowest effects run while the mounts are composed and bwrap is loaded. The
// mounts count on their usual outcome, and bwrap gets none before that is certain.

// errOutdated says that an effect came out otherwise, and has changed the mounts.
var errOutdated = errors.New("the mounts have changed")

// meanwhile runs work in the background. Then settle runs what work returns.
func (j *Job) meanwhile(work func() (then func() error)) {
	result := sync.OnceValue(work)
	go result()
	j.unsettled = append(j.unsettled, result)
}

func (j *Job) settle() error {
	var failure, outdated error
	for _, result := range j.unsettled {
		if err := result()(); errors.Is(err, errOutdated) {
			outdated = err
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	j.unsettled = nil
	return cmp.Or(failure, outdated)
}

func (j *Job) copyPublic(e *plan.CopyPublic) {
	likely, current := e.Prepare(filepath.Dir(e.Path))
	likely = cmp.Or(likely, e.Path)
	j.relocate(e.Path, likely)
	j.meanwhile(func() func() error {
		copied, err := current()
		return func() error {
			if err != nil {
				return fmt.Errorf("cannot %s: %w", e, err)
			}
			return j.useCopy(likely, copied)
		}
	})
}

func (j *Job) useCopy(likely string, copied *os.File) error {
	if j.closeAtEnd(copied); copied.Name() == likely {
		return nil
	}
	j.relocate(likely, copied.Name())
	return errOutdated
}
