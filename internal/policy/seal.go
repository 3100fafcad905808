package policy

import (
	"path/filepath"
	"slices"
	"strconv"

	"sylph-sbx/overlay"
)

// seal hides our own folders and the user's bus, with which a job could lift its caps.
func (p *planner) seal() error {
	hide := func(path, rule string) {
		p.mount(overlay.Mount{Phase: overlay.Sealed, Kind: overlay.Hide, Source: path, Rule: rule})
	}
	hide(p.Dirs.State, "sylph-sbx's state")
	for _, dir := range append([]string{p.Dirs.Data}, p.Settings.Named.DataDirs...) {
		if dir != p.Dirs.State {
			hide(dir, "sylph-sbx's data-dir")
		}
	}
	// The user manager listens in the usual place, whatever the variable says.
	for _, dir := range slices.Compact([]string{p.Host.Getenv("XDG_RUNTIME_DIR"), "/run/user/" + strconv.Itoa(p.Host.UID)}) {
		if filepath.IsAbs(dir) {
			hide(dir+"/bus", "the user's bus")
			hide(dir+"/systemd", "the user manager's socket")
		}
	}
	p.mount(overlay.Mount{Phase: overlay.Sealed, Kind: overlay.Protect, Source: cgroupDir, Rule: "the caps"})
	return nil
}
