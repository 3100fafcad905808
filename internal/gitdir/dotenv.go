package gitdir

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/overlay"
)

// EnvFiles returns the .env* files that git does not track, with symlinks
// resolved.
//
// Files that were hidden from an earlier job stay in the result even if git now
// tracks them, since that job may have staged the empty stand-in. They leave it
// once the index holds their true content, which no job has seen.
func (p *Project) EnvFiles(hiddenBefore []string) ([]string, error) {
	candidates, err := p.envCandidates(hiddenBefore)
	if err != nil {
		return nil, err
	}
	staged := p.staged(candidates)
	return slices.DeleteFunc(candidates, func(file string) bool {
		hash, tracked := staged[file]
		return tracked && (!slices.Contains(hiddenBefore, file) || p.checkoutOf(file).hashesTo(file, hash))
	}), nil
}

func (p *Project) envCandidates(hiddenBefore []string) ([]string, error) {
	search := Project{hazards: map[hazard]bool{}} // a broken git config is no reason to fail here
	paths := slices.DeleteFunc(slices.Clone(hiddenBefore), func(path string) bool { return !overlay.Within(p.dir, path) })
	for _, dir := range p.folders {
		names, err := envNames(dir)
		search.failed(dir, err)
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	var files []string
	for _, path := range paths {
		// A folder of this name is a Python environment; password managers use pipes.
		info, err := os.Stat(path)
		if os.IsPermission(err) {
			search.failed(path, err)
		}
		if err == nil && (info.Mode().IsRegular() || info.Mode().Type() == fs.ModeNamedPipe) {
			files = append(files, resolve(path))
		}
	}
	// A job could link to git's own files, which would then stay masked for good.
	files = slices.DeleteFunc(files, func(file string) bool {
		return slices.ContainsFunc(p.repos, func(r *repo) bool { return r.top != "" && overlay.Within(r.dir, file) })
	})
	return unique(files), search.Err()
}

// hashesTo reports whether file is not empty and is the blob with that hash.
func (r *repo) hashesTo(file string, hash []byte) bool {
	if info, err := os.Stat(file); err != nil || info.Size() == 0 {
		return false // and a pipe is never opened
	}
	content, err := readFile(file)
	blob := r.hash()
	fmt.Fprintf(blob, "blob %d\x00%s", len(content), content)
	return err == nil && bytes.Equal(blob.Sum(nil), hash)
}
