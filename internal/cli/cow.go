package cli

import (
	"errors"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
)

// beginCow makes the spec's project copy-on-write if settings ask for that.
// Call finish after the run, whether or not the job started.
func beginCow(settings *config.Settings, _ *job.Spec, _ *job.Options) (finish func() error, err error) {
	if settings.Cow.Enabled {
		return nil, errors.New("this build has no --cow")
	}
	return func() error { return nil }, nil
}
