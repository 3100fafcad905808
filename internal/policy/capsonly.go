package policy

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/plan"
	"sylph-sbx/overlay"
)

// unconfined gives a job the host as it is. Its mounts are never made: they tell
// the dry run that, and the governor which disks to watch.
func (p *planner) unconfined() error {
	spec := &p.Spec
	spec.CapsOnly, spec.Timeout, spec.Locks = true, p.Settings.Timeout, p.Settings.Locks
	spec.Network.Mode = p.Settings.Net
	if spec.Dir = p.Settings.Chdir; !filepath.IsAbs(spec.Dir) {
		spec.Dir = filepath.Join(p.Dir, spec.Dir)
	}
	p.project, _ = host.Project(p.Dir)
	spec.Project = p.project
	var folders []string
	for _, path := range []string{"/", spec.Dir, p.home, "/tmp"} {
		if folder, err := p.Host.Resolve(path); err == nil && p.Host.Exists(folder) && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
			p.mount(overlay.Mount{Kind: overlay.Writable, Source: folder, Rule: "--caps-only: no sandbox"})
		}
	}
	p.passenv("*")
	descriptors, _ := p.Host.ReadDir("/proc/self/fd")
	for _, descriptor := range descriptors {
		number, _ := strconv.Atoi(descriptor.Name())
		if file, _ := p.inherited(number); file != nil {
			p.passPipe(number, plan.BothWays)
		}
	}
	if idle := p.Settings.Unconfined; len(idle) > 0 {
		p.notice("--caps-only has no sandbox, so these keys of the config do not hold: %s", strings.Join(idle, ", "))
	}
	return p.variables()
}
