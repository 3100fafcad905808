package job

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"sylph-sbx/internal/plan"
)

// The slowest effects run while we would only wait for bwrap. The mounts count on
// their usual outcome, and no program starts before that is certain.

// errOutdated says that an effect came out otherwise, and has changed the mounts.
var errOutdated = errors.New("the mounts have changed")

// pending is the work that effects have put off.
type pending []func() error

// settle does that work, once. A failure outranks errOutdated.
func (p *pending) settle() error {
	var failure, outdated error
	for _, work := range *p {
		if err := work(); errors.Is(err, errOutdated) {
			outdated = err
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	*p = nil
	return cmp.Or(failure, outdated)
}

// copyPublic mounts the last copy, and checks it while bwrap makes the mounts.
func (j *Job) copyPublic(e *plan.CopyPublic) error {
	last, isCurrent := e.Last(filepath.Dir(e.Path))
	if last == nil {
		return j.renewCopy(e, e.Path)
	}
	j.closeAtEnd(last)
	j.relocate(e.Path, last.Name())
	j.whileMounting = append(j.whileMounting, func() error {
		if isCurrent() {
			return nil
		}
		last.Close()
		if err := j.renewCopy(e, last.Name()); err != nil {
			return fmt.Errorf("cannot %s: %w", e, err)
		}
		return errOutdated
	})
	return nil
}

func (j *Job) renewCopy(e *plan.CopyPublic, mounted string) error {
	copied, err := e.Current(filepath.Dir(e.Path))
	if err == nil {
		j.relocate(mounted, copied.Name())
	}
	return j.keep(copied, err)
}
