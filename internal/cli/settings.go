package cli

import (
	"fmt"
	"syscall"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
)

// locate completes request with the caller's folder.
func locate(request *config.Request) (err error) {
	// Not os.Getwd, which prefers a $PWD with symlinks in it.
	if request.Dir, err = syscall.Getwd(); err != nil {
		return fmt.Errorf("cannot tell the current folder: %w", err)
	}
	request.Project, _ = host.Project(request.Dir)
	return nil
}

// loadSettings locates request, reads every layer of config, and opens the state folder.
func loadSettings(request *config.Request) (*config.Settings, store.Dirs, error) {
	return loadSettingsFor(request, false)
}

// loadSettingsFor is loadSettings that, for a dry run, makes no folder.
func loadSettingsFor(request *config.Request, dryRun bool) (*config.Settings, store.Dirs, error) {
	if err := locate(request); err != nil {
		return nil, store.Dirs{}, err
	}
	settings, err := config.Load(*request)
	if err != nil {
		return nil, store.Dirs{}, err
	}
	if !settings.Quiet {
		for _, line := range settings.Notices {
			notice(line)
		}
	}
	open := store.Open
	if dryRun {
		open = store.Foresee
	}
	dirs, err := open(settings.DataDir)
	return settings, dirs, err
}
