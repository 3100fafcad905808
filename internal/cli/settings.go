package cli

import (
	"fmt"
	"syscall"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
)

// loadSettings completes request with the caller's folder, reads every layer
// of config, and opens the state folder.
func loadSettings(request *config.Request) (*config.Settings, store.Dirs, error) {
	// Not os.Getwd, which prefers a $PWD with symlinks in it.
	dir, err := syscall.Getwd()
	if err != nil {
		return nil, store.Dirs{}, fmt.Errorf("cannot tell the current folder: %w", err)
	}
	request.Dir = dir
	request.Project, _ = host.Project(dir)
	settings, err := config.Load(*request)
	if err != nil {
		return nil, store.Dirs{}, err
	}
	if !settings.Quiet {
		for _, line := range settings.Notices {
			notice(line)
		}
	}
	dirs, err := store.Open(settings.DataDir)
	return settings, dirs, err
}
