package policy

import (
	"bytes"
	"io/fs"
	"math"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/public"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// The system is what any user of the machine can read of these trees, of /etc
// and of /sys, less the secret places.
var (
	// programTrees are shown whole.
	programTrees = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}
	// packageStores hold the whole system on NixOS and Guix.
	packageStores = []string{"/nix/store", "/gnu/store"}
	// dataTrees hold what packages install or work out, beside what services keep to themselves.
	dataTrees = []string{"/opt", "/var/lib", "/var/cache", "/var/db", "/var/opt"}
)

const (
	systemRule = "the system"
	// Each folder that is searched costs every start a stat. Root's job could read any
	// file that is missed, so for it there is no such limit.
	searchedFolders = 512
	// With more than maxClosed masks, each package that needs manyClosed is hidden whole.
	maxClosed  = 100
	manyClosed = 4
)

// system is the root of whitelist mode.
func (p *planner) system() error {
	p.searchData()
	for _, dir := range slices.Concat(programTrees, p.linkedStores(), slices.DeleteFunc(slices.Clone(dataTrees), p.isEmpty)) {
		p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: dir, Optional: true, Rule: systemRule})
	}
	p.mount(overlay.Mount{Kind: overlay.Symlink, Source: "../run", Dest: "/var/run", Rule: systemRule})
	p.sys()
	p.etc()
	return nil
}

// sys gives root's job only the CPUs: thousands of the other files are for root alone.
func (p *planner) sys() {
	switch {
	case !p.isUsers():
	case p.Host.UID == 0:
		p.showCopy(public.Copy{From: "/sys/devices/system/cpu", Shown: []string{"/"}})
	default:
		p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: "/sys", Optional: true, Rule: systemRule})
	}
}

// isEmpty spares a bind.
func (p *planner) isEmpty(dir string) bool {
	entries, _ := p.Host.ReadDir(dir)
	return len(entries) == 0
}

// linkedStores returns the host's package stores, and makes again the links by
// which PATH entries lead into them.
func (p *planner) linkedStores() (stores []string) {
	for _, store := range packageStores {
		if !p.Host.Exists(store) {
			continue
		}
		stores = append(stores, store)
		for _, entry := range filepath.SplitList(p.path) {
			if dir, _ := p.Host.Resolve(entry); filepath.IsAbs(entry) && dir != entry && overlay.Within(store, dir) {
				p.mount(overlay.Mount{Phase: overlay.Runtime, Kind: overlay.Folder, Source: entry, Rule: "PATH"})
			}
		}
	}
	return stores
}

// A finding is what a search of the data trees comes back with.
type finding struct {
	roots, closed []string
	memory        *plan.WriteState // nil if it is as before
}

// searchData starts the search that closeSystem waits for. It takes as long as
// the steps between them.
func (p *planner) searchData() {
	machine, file := p.Host, filepath.Join(p.Dirs.State, "etc", "closed")
	search := public.Search{Secrets: systemSecrets, Skip: []string{p.home, p.project, p.Dirs.State, p.Dirs.Data}, Now: machine.Now}
	if search.Folders = searchedFolders; machine.UID == 0 {
		search.Folders = math.MaxInt
	}
	p.search = make(chan finding, 1)
	go func() {
		for _, dir := range dataTrees {
			if root, _ := machine.Resolve(dir); !slices.Contains(search.Roots, root) {
				search.Roots = append(search.Roots, root)
			}
		}
		before, _ := machine.ReadFile(file)
		closed, memory := search.Closed(machine, before)
		sockets, _ := machine.ReadFile("/proc/net/unix")
		found := finding{roots: search.Roots, closed: append(closed, search.Listening(sockets)...)}
		if !bytes.Equal(before, memory) {
			found.memory = &plan.WriteState{Path: file, Data: memory, What: "what is closed in /opt and /var"}
		}
		p.search <- found
	}()
}

// closeSystem masks what this user could use of the data trees, and others could not.
func (p *planner) closeSystem() error {
	if p.search == nil {
		return nil
	}
	found := <-p.search
	if found.memory != nil {
		p.effect(*found.memory)
	}
	closed := slices.DeleteFunc(found.closed, func(path string) bool { return !p.Host.Usable(path) || p.isMeant(path) })
	for _, path := range fewer(closed, found.roots) {
		p.mount(overlay.Mount{Kind: overlay.Hide, Source: path, Rule: "not for every user to read", Fix: "--ro " + text.ShellPath(path)})
	}
	return nil
}

// isMeant reports whether a closed path is one that the job is to have all the same.
func (p *planner) isMeant(path string) bool {
	info, err := p.Host.Lstat(path)
	if err == nil && info.Mode().Type() != fs.ModeSocket && !slices.Contains(systemSecrets, path) {
		if p.showsHost() && p.Host.UID != 0 {
			return true // blacklist mode shows the user's own
		}
		if _, err := p.Host.ReadDir(path); err != nil && info.IsDir() && info.Mode()&0o001 != 0 {
			return true // anyone may enter it, and we may do no more
		}
	}
	return slices.ContainsFunc(p.Spec.Mounts, func(m overlay.Mount) bool {
		if m.Phase == overlay.Base || m.Kind != overlay.Writable && m.Kind != overlay.ReadOnly {
			return false
		}
		source, _ := p.Host.Resolve(m.Source)
		return overlay.Within(source, path)
	}) || slices.ContainsFunc(filepath.SplitList(p.path), func(entry string) bool { return overlay.Within(path, entry) })
}

func fewer(closed, roots []string) []string {
	if len(closed) <= maxClosed {
		return closed
	}
	packages := map[string][]string{}
	for _, path := range closed {
		top := path
		for !slices.Contains(roots, filepath.Dir(top)) && top != "/" {
			top = filepath.Dir(top)
		}
		packages[top] = append(packages[top], path)
	}
	closed = nil
	for top, paths := range packages {
		if len(paths) >= manyClosed {
			paths = []string{top}
		}
		closed = append(closed, paths...)
	}
	return closed
}

// shows reports whether the job, as planned so far, finds the host's file at a path.
func (p *planner) shows(path string) bool {
	if p.viewed != len(p.Spec.Mounts) {
		p.viewed = len(p.Spec.Mounts)
		p.view, _ = p.View() // the start tells the error
	}
	return p.view != nil && filepath.IsAbs(path) && p.view.Shows(path)
}
