package changes

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// isolate leaves the project's own mount as the only way to write at or below
// the project, and returns it.
func isolate(spec *job.Spec) (*overlay.Mount, error) {
	if overlay.Within(spec.Project, spec.Dirs.Data) {
		return nil, fmt.Errorf("--cow would keep its layer in %s, inside the project; set data-dir to a folder outside",
			text.Path(spec.Dirs.Data))
	}
	at := slices.IndexFunc(spec.Mounts, func(m overlay.Mount) bool {
		return m.Kind == overlay.Writable && m.Phase == overlay.Work && m.Source == spec.Project
	})
	if at < 0 {
		return nil, errors.New("--cow needs a writable project")
	}
	project := spec.Mounts[at]
	project.Rule += ", copy-on-write"
	var mounts []overlay.Mount
	var opened []string
	for _, m := range slices.Delete(spec.Mounts, at, at+1) {
		if m.Kind != overlay.Writable && m.Kind != overlay.Device {
			mounts = append(mounts, m)
			continue
		}
		source, _ := overlay.Resolve(m.Source)
		dest := filepath.Clean(cmp.Or(m.Dest, source))
		switch {
		case overlay.Within(project.Source, source):
			if dest != filepath.Join(project.Dest, source[len(project.Source):]) {
				return nil, text.Hint(fmt.Errorf("%s would let the job write to %s past --cow", m.Rule, text.Path(source)),
					"bind it with --ro, or at its own place in the project")
			}
			opened = append(opened, source) // the layer is writable there already
			continue
		case overlay.Within(source, project.Source):
			if shown := filepath.Join(dest, project.Source[len(source):]); shown != project.Dest {
				mounts = append(mounts, overlay.Mount{
					Phase: m.Phase, Kind: overlay.ReadOnly, Source: project.Source, Dest: shown, Rule: "--cow",
				})
			}
		}
		if overlay.Within(dest, project.Dest) { // or it would cover the layer
			project.Phase = max(project.Phase, m.Phase)
		}
		mounts = append(mounts, m)
	}
	// A bind that was dropped still opens the guard that it names.
	mounts = slices.DeleteFunc(mounts, func(m overlay.Mount) bool {
		return m.Phase == overlay.Masks && slices.Contains(opened, m.Source)
	})
	spec.Mounts = append(mounts, project)
	return &spec.Mounts[len(spec.Mounts)-1], nil
}
