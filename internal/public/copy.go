package public

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
)

const (
	// idleLife is how long a copy is kept for jobs of other settings.
	idleLife = 24 * time.Hour
	// maxKeyFile is the largest file that is searched for a private key.
	maxKeyFile = 1 << 20
)

// Copy is what anyone may read of a folder. A copy on disk is named by the stamps
// of all that went into it, and is never altered: checking it costs a stat for
// each file and folder, and a job keeps the copy that it started with.
type Copy struct {
	From    string
	Secrets Secrets
	// Shown are the trees that a job sees too. A link to a file elsewhere, such as
	// resolv.conf's into /run, is replaced by that file.
	Shown []string
	Own   []File // over those of the host
	// Filter, if not nil, returns what to copy of a file.
	Filter func(path string, content []byte) []byte
}

// File is a file or an empty folder of our own making.
type File struct {
	Name, Text string
	Folder     bool
}

// Original returns the host's file that the copy has for path, a path below From.
// For one of our own it returns another of the same type.
func (c Copy) Original(files overlay.Files, path string) (string, bool) {
	for _, own := range c.Own {
		switch at := filepath.Join(c.From, own.Name); {
		case at == path && !own.Folder:
			return os.DevNull, true
		case overlay.Within(path, at) && !c.Secrets.reaches(files, path):
			return "/", true
		}
	}
	if !c.Secrets.reaches(files, path) {
		return "", false
	}
	return cmp.Or(c.replacement(files, path), path), true
}

// mayReplace reports whether a link may be of no use to a job.
func (c Copy) mayReplace(path, link string) bool {
	if !filepath.IsAbs(link) {
		link = filepath.Join(path, "..", link)
	}
	within := func(dir string) bool { return overlay.Within(dir, link) }
	if within("/proc") { // as mtab, which must stay relative to its reader
		return false
	}
	// Root's files look like nobody's inside, and ssh gives up on an Include of one.
	return !within(c.From) && !slices.ContainsFunc(c.Shown, within) || strings.Contains(path[len(c.From):], "ssh")
}

// replacement returns the file to copy in place of a link, if there is one.
func (c Copy) replacement(files overlay.Files, path string) string {
	if link, err := files.Readlink(path); err != nil || !c.mayReplace(path, link) {
		return ""
	}
	target, _ := overlay.Host{Files: files}.Resolve(path)
	info, err := files.Lstat(target)
	if err != nil || !info.Mode().IsRegular() || overlay.Within("/proc", target) || !c.Secrets.reaches(files, target) {
		return ""
	}
	return target
}

// Last returns the latest copy in the folder copies, if there is one, and the slow
// check that it is current. A copy is kept at least until its file is closed.
func (c Copy) Last(copies string) (_ *os.File, isCurrent func() bool) {
	last := readManifest(c.manifestIn(copies))
	return last.open(), last.isCurrent
}

// Current is like Last, and makes a new copy if it must.
func (c Copy) Current(copies string) (*os.File, error) {
	if err := os.MkdirAll(copies, 0o700); err != nil {
		return nil, err
	}
	turn, err := filelock.Wait(context.Background(), copies, filelock.Exclusive)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	manifest := c.manifestIn(copies)
	if last := readManifest(manifest); last.isCurrent() {
		if use := last.open(); use != nil {
			return use, nil
		}
	}
	return c.renew(manifest)
}

func (c Copy) manifestIn(copies string) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // a crash may have cut a copy short
	key := fnv.New64a()
	fmt.Fprint(key, c.From, c.Secrets, c.Shown, c.Own, string(boot))
	return filepath.Join(copies, strconv.FormatUint(key.Sum64(), 16))
}

func (c Copy) renew(manifest string) (*os.File, error) {
	found := survey{Copy: c, content: fnv.New64a()}
	found.add(c.From)
	dir := fmt.Sprintf("%s-%x", manifest, found.content.Sum64())
	if _, err := os.Lstat(dir); err != nil {
		if err := found.copyTo(dir); err != nil {
			return nil, err
		}
	}
	use, err := filelock.Try(dir, filelock.Shared, 0)
	if err != nil {
		return nil, err
	}
	removeUnused(manifest)
	fields := append([]string{filepath.Base(dir), strconv.FormatUint(found.sum, 16)}, found.watched...)
	return use, store.WriteCache(manifest, []byte(strings.Join(fields, "\x00")))
}

// removeUnused removes the outdated copies of a manifest, and the old ones of others.
func removeUnused(manifest string) {
	copies := filepath.Dir(manifest)
	entries, _ := os.ReadDir(copies)
	for _, entry := range entries {
		path := filepath.Join(copies, entry.Name())
		if info, err := entry.Info(); err != nil || !strings.HasPrefix(path, manifest+"-") && time.Since(info.ModTime()) < idleLife {
			continue
		}
		if free, err := filelock.Try(path, filelock.Exclusive, 0); err == nil {
			if os.Rename(path, path+".old") == nil { // so that half a copy is never taken for a whole one
				_ = os.RemoveAll(path + ".old")
			}
			free.Close()
		}
	}
}

// A survey lists what to copy. Each stamp is taken before its file is read, so
// that a change meanwhile outdates the copy.
type survey struct {
	Copy
	items   []item
	watched []string
	sum     uint64
	content hash.Hash64 // of the items alone: a closed file that comes or goes needs no new copy
}

// item is a file to copy from source, a link, or else a folder.
type item struct {
	name, source, link string
	stamp              uint64
}

func (s *survey) watch(path string) uint64 {
	stamp := stampOf(path)
	s.watched, s.sum = append(s.watched, path), s.sum+stamp
	return stamp
}

func (s *survey) add(path string) {
	it := item{name: cmp.Or(strings.TrimPrefix(path[len(s.From):], "/"), ".")}
	if link, err := os.Readlink(path); err == nil {
		it.link = link
		if s.mayReplace(path, link) {
			if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
				it.stamp, it.source = s.watch(path), s.replacement(overlay.Local{}, path)
			}
		}
	} else {
		it.stamp, it.source = s.watch(path), path
	}
	info, err := os.Lstat(path)
	if err != nil || !s.Secrets.opens(path, info) {
		return
	}
	if info.IsDir() {
		it = item{name: it.name}
	}
	s.items = append(s.items, it)
	fmt.Fprint(s.content, it)
	if info.IsDir() {
		entries, _ := os.ReadDir(path) // it has just gone
		for _, entry := range entries {
			s.add(path + "/" + entry.Name())
		}
	}
}

// copyTo makes dir appear whole or not at all.
func (s *survey) copyTo(dir string) error {
	draft := filepath.Join(filepath.Dir(dir), "draft")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o755); err != nil {
		return err
	}
	// Ours come first, while there is no link to lead them astray.
	for _, own := range s.Own {
		path := filepath.Join(draft, own.Name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if own.Folder {
			err = cmp.Or(err, os.MkdirAll(path, 0o755))
		} else {
			err = cmp.Or(err, os.WriteFile(path, []byte(own.Text), 0o644))
		}
		if err != nil {
			return err
		}
	}
	for _, it := range s.items {
		if err := s.copyItem(it, filepath.Join(draft, it.name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return os.Rename(draft, dir)
}

// copyItem leaves out a file that has gone or been closed since the survey.
func (c Copy) copyItem(it item, path string) error {
	switch {
	case it.source == "" && it.link != "":
		return os.Symlink(it.link, path)
	case it.source == "":
		return os.Mkdir(path, 0o755)
	}
	from, err := os.OpenFile(it.source, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil || !Secrets(nil).opens(it.source, info) {
		return nil
	}
	content := bytes.NewBuffer(make([]byte, 0, min(info.Size(), maxKeyFile)+bytes.MinRead))
	read, err := content.ReadFrom(io.LimitReader(from, maxKeyFile))
	if err != nil {
		return nil // as some files of /sys answer
	}
	head := content.Bytes()
	if c.Filter != nil {
		head = c.Filter(filepath.Join(c.From, it.name), head)
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|info.Mode()&0o111)
	if err != nil {
		return err
	}
	if !bytes.Contains(head, []byte("PRIVATE KEY-----")) { // a key stays empty, whatever its mode
		if _, err = to.Write(head); err == nil && read == maxKeyFile {
			_, err = io.Copy(to, from)
		}
	}
	return cmp.Or(err, to.Close())
}
