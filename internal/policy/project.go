package policy

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// sharedFolders hold the sockets and files of other programs, or the system itself.
var sharedFolders = []string{"/tmp", "/var", "/var/tmp", "/run", "/dev", "/dev/shm", "/etc", "/usr", "/proc", "/sys"}

// placeProject chooses the one writable folder, and where the job starts.
func (p *planner) placeProject() error {
	for _, own := range p.Own {
		own.Exempt = true
		p.mount(own)
	}
	switch {
	case p.Dir != "":
		if err := p.findProject(); err != nil {
			return err
		}
		p.projectDest = filepath.Clean(cmp.Or(p.Settings.Project.Dest, p.project))
		p.mount(overlay.Mount{
			Phase: overlay.Work, Kind: overlay.Writable, Source: p.project, Dest: p.projectDest, Rule: "the project",
		})
		p.keepTypedPath()
	case len(p.Own) > 0:
		p.project, p.projectDest = p.Own[0].Source, cmp.Or(p.Own[0].Dest, p.Own[0].Source)
	}
	p.Spec.Project = p.project
	p.Spec.Dir = cmp.Or(p.projectDest, p.home)
	if overlay.Within(p.project, p.Dir) {
		p.Spec.Dir = p.inSandbox(p.Dir)
	}
	if dir := p.Settings.Chdir; filepath.IsAbs(dir) {
		p.Spec.Dir = p.inSandbox(filepath.Clean(dir))
	} else {
		p.Spec.Dir = filepath.Join(p.Spec.Dir, dir)
	}
	return nil
}

func (p *planner) findProject() error {
	enclosing := gitdir.Root(p.Dir)
	if enclosing == "" || p.tooWide(enclosing) { // as when home is a checkout of dotfiles
		enclosing = p.Dir
	}
	asked := p.Settings.Project
	if asked.Source == "" {
		if p.project = enclosing; p.tooWide(enclosing) {
			return text.Hint(fmt.Errorf("%s is too wide to be the project: the job could read and write all of it", enclosing),
				"change to a project's folder, or name one with --project DIR")
		}
		return nil
	}
	if !filepath.IsAbs(asked.Source) {
		asked.Source = filepath.Join(enclosing, asked.Source)
	}
	untrusted := []string{p.Dirs.Data}
	if !p.tooWide(enclosing) {
		untrusted = append(untrusted, enclosing)
	}
	var err error
	if p.project, err = overlay.Resolve(asked.Source, untrusted...); err != nil {
		return fmt.Errorf("%s: %w", asked.Origin, err)
	}
	if info, err := os.Stat(p.project); err != nil || !info.IsDir() || p.project == "/" {
		return fmt.Errorf("%s: %s is no folder that can be a project; name an existing one below /",
			asked.Origin, text.Path(asked.Source))
	}
	return nil
}

func (p *planner) tooWide(dir string) bool {
	home, _ := overlay.Resolve(p.home)
	return overlay.Within(dir, home) || slices.Contains(sharedFolders, dir) ||
		dir == filepath.Clean(os.Getenv("XDG_RUNTIME_DIR"))
}

// keepTypedPath makes "$PWD/file" work when the shell came here through a symlink.
func (p *planner) keepTypedPath() {
	typed := os.Getenv("PWD")
	if typed == p.Dir || !filepath.IsAbs(typed) || p.projectDest != p.project || !overlay.Within(p.project, p.Dir) {
		return
	}
	if dir, _ := overlay.Resolve(typed); dir == p.Dir {
		p.mount(overlay.Mount{Phase: overlay.Work, Kind: overlay.Folder, Source: typed, Rule: "the way to the project"})
	}
}

// inSandbox returns where the job sees a host path, if that is in the project.
func (p *planner) inSandbox(path string) string {
	if !overlay.Within(p.project, path) {
		return path
	}
	return filepath.Join(p.projectDest, path[len(p.project):])
}
