package host

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Bwrap is the host's bubblewrap and what it can do. Distributions backport
// features, so they are probed and not told from the version.
type Bwrap struct {
	Path    string
	Stamp   string // changes with the file
	BindFD  bool
	Overlay bool
}

// Program finds a program that is to run on the host. It passes over those in
// the untrusted folders and in the caller's project, where a job may have put them.
func Program(name string, untrusted ...string) (string, bool) {
	if dir, err := unix.Getwd(); err == nil {
		if project, ok := Project(dir); ok {
			untrusted = append(slices.Clip(untrusted), project)
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, name)
		if !filepath.IsAbs(dir) || unix.Access(path, unix.X_OK) != nil {
			continue
		}
		path, err := overlay.Resolve(path, untrusted...)
		if err == nil && !slices.ContainsFunc(untrusted, func(dir string) bool { return overlay.Within(dir, path) }) {
			return path, true
		}
	}
	return "", false
}

// FindBwrap finds a bubblewrap that is new enough, outside the untrusted folders.
func FindBwrap(untrusted ...string) (Bwrap, error) { return findBwrap(Bwrap{}, untrusted) }

func findBwrap(known Bwrap, untrusted []string) (Bwrap, error) {
	path, found := Program("bwrap", untrusted...)
	if !found {
		return Bwrap{}, text.Hint(errors.New("bwrap is not on PATH, outside the folders that the job can write"),
			"install bubblewrap, as with: sudo apt install bubblewrap")
	}
	var file unix.Stat_t
	_ = unix.Stat(path, &file) // running it tells why
	stamp := fmt.Sprint(file.Ino, file.Ctim.Nano())
	if known.Path == path && known.Stamp == stamp {
		return known, nil
	}
	usage, err := exec.Command(path, "--help").Output()
	if err != nil {
		return Bwrap{}, fmt.Errorf("cannot tell what %s can do: %w", text.Path(path), err)
	}
	has := func(option string) bool { return bytes.Contains(usage, []byte(option)) }
	if !has("--size") || !has("--disable-userns") {
		return Bwrap{}, text.Hint(fmt.Errorf("%s is too old: it lacks --size or --disable-userns", text.Path(path)),
			"install bubblewrap 0.8 or later, and put it first on PATH")
	}
	return Bwrap{Path: path, Stamp: stamp, BindFD: has("--ro-bind-fd"), Overlay: has("--overlay-src")}, nil
}

// CanLayer reports whether overlays work with their upper folders in dir.
func (b Bwrap) CanLayer(dir string) bool {
	for !Exists(dir) { // in a dry run
		dir = filepath.Dir(dir)
	}
	var fs unix.Statfs_t
	if !b.Overlay || unix.Statfs(dir, &fs) != nil {
		return false
	}
	return slices.Contains([]int64{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
	}, fs.Type)
}
