package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// sampledOwners is how many entries at the project's top are looked at for another owner or group.
const sampledOwners = 100

// copyOnWrite sends the job's writes to its project to the request's layer.
func (p *planner) copyOnWrite() error {
	if p.Layer == nil {
		return nil
	}
	project, err := p.isolate()
	if err != nil {
		return err
	}
	open := plan.OpenLayer{Layer: p.Layer, Project: p.project, Overlay: p.suitsOverlay()}
	for _, m := range p.Spec.Mounts {
		if path, below := strings.CutPrefix(m.Dest, project.Dest+"/"); below {
			open.MountPoints = append(open.MountPoints, path)
		}
	}
	p.effect(open)
	if upper, scratch := p.Layer.Folders(); open.Overlay {
		project.Kind, project.Upper, project.Scratch = overlay.Layered, upper, scratch
		p.afterRun(func(outcome plan.Outcome) []plan.Note {
			if !outcome.Failed {
				return nil
			}
			return []plan.Note{plan.Hintf("an overlay cannot rename a folder, or change a file of another group; if the job tried, add --cow-copy")}
		})
	} else {
		project.Source, project.CopyOf = upper, p.project
	}
	return nil
}

// suitsOverlay is false where the job is known to do what a rootless overlay cannot:
// rename a folder without a way round, or change files whose owner or group it does not map.
func (p *planner) suitsOverlay() bool {
	if p.Settings.CowCopy || len(p.Argv) > 0 && filepath.Base(p.Argv[0]) == "git" && slices.Contains(p.Argv, "mv") {
		return false
	}
	entries, _ := p.Host.ReadDir(p.project)
	names := []string{"."}
	for _, entry := range entries[:min(len(entries), sampledOwners)] {
		names = append(names, entry.Name())
	}
	return p.Host.CanLayer(p.Spec.Bwrap, p.project, p.Dirs.Data) && !slices.ContainsFunc(names, func(name string) bool {
		info, err := p.Host.Lstat(filepath.Join(p.project, name))
		if err != nil {
			return false
		}
		owner, known := info.Sys().(*syscall.Stat_t)
		mayWrite := known && (int(owner.Uid) == p.Host.UID || owner.Mode&0o022 != 0)
		return mayWrite && (int(owner.Uid) != p.Host.UID || int(owner.Gid) != p.Host.GID)
	})
}

// isolate leaves the project's own mount as the only way to write at or below
// the project, and returns it.
func (p *planner) isolate() (*overlay.Mount, error) {
	spec := &p.Spec
	if overlay.Within(spec.Project, spec.Dirs.Data) {
		return nil, fmt.Errorf("--cow would keep its layer in %s, inside the project; set data-dir to a folder outside",
			text.Path(spec.Dirs.Data))
	}
	at := slices.IndexFunc(spec.Mounts, func(m overlay.Mount) bool {
		return m.Kind == overlay.Writable && m.Phase < overlay.User && m.Source == spec.Project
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
		source, _ := p.Host.Resolve(m.Source)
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
