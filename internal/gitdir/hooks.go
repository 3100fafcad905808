package gitdir

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

// A Hook is a program that git runs in the project's own checkout.
type Hook struct{ Path, Target string }

// OutsideHooks returns those whose program lies beyond the project and its git folder.
func (p *Project) OutsideHooks() (hooks []Hook) {
	if p.own == nil {
		return nil
	}
	dir := filepath.Join(p.own.common, "hooks")
	if paths := p.Values("core.hookspath"); len(paths) > 0 {
		dir = from(p.own.top, expandHome(paths[len(paths)-1]))
	}
	for _, entry := range p.hooks[dir] {
		path := dir + "/" + entry.Name()
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0 && !p.holds(resolve(path)) {
			hooks = append(hooks, Hook{path, resolve(path)})
		}
	}
	return hooks
}

// LeftBehind returns the protected folders and files of the checkout in which the
// index has moved on since the survey, and the working tree could not follow.
func (p *Project) LeftBehind() (paths []string) {
	r := p.own
	if r == nil || r.tracking == r.trackingNow() {
		return nil
	}
	for _, guarded := range r.guarded {
		name, inTree := strings.CutPrefix(resolve(guarded), r.top+"/")
		if !inTree || overlay.Within(r.dir, r.top+"/"+name) {
			continue
		}
		differs := false
		_ = r.scanIndex(func(entry indexEntry) bool {
			if file := r.top + "/" + string(entry.name); overlay.Within(r.top+"/"+name, file) && !isLink(file) {
				content, _ := readFile(file)
				differs = !bytes.Equal(r.blobHash(content), entry.hash)
			}
			return !differs && string(entry.name) < name+"0" // the character after the slash
		})
		if differs {
			paths = append(paths, r.top+"/"+name)
		}
	}
	return unique(paths)
}

// WatchCommits returns a test of whether a commit has been made in the project's own checkout since.
func (p *Project) WatchCommits() func() bool {
	if p.own == nil {
		return func() bool { return false }
	}
	file, size := filepath.Join(p.own.dir, "logs", "HEAD"), int64(0)
	if info, err := os.Stat(file); err == nil {
		size = info.Size()
	}
	return func() bool {
		log, err := untrusted.Open(os.OpenFile, file)
		if err != nil {
			return false
		}
		defer log.Close()
		added, _ := io.ReadAll(io.NewSectionReader(log, size, maxFileSize))
		return slices.ContainsFunc([]string{"\tcommit", "\tcherry-pick", "\trevert", "\tam:", " (pick)", "Merge made"},
			func(action string) bool { return bytes.Contains(added, []byte(action)) })
	}
}
