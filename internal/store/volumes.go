package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"sylph-sbx/internal/text"
)

// Volume is a named folder that outlives the jobs that use it.
type Volume struct {
	Name     string    `json:"name"`
	Path     string    `json:"path"`
	Size     int64     `json:"size_bytes"`
	LastUsed time.Time `json:"last_used"`
	InUse    bool      `json:"in_use"`
}

func (d Dirs) volumesDir() string { return filepath.Join(d.Data, "volumes") }

// VolumePath returns a volume's folder, whether or not it exists.
func (d Dirs) VolumePath(name string) string { return filepath.Join(d.volumesDir(), name) }

// volumeLock is shared by a volume's users, and its time is that of the last
// use. It lies beside the folder, out of a job's reach, and is never removed,
// so that all who wait for it hold the same file.
func (d Dirs) volumeLock(name string) *flock.Flock {
	return flock.New(filepath.Join(d.volumesDir(), "."+name+".lock"))
}

type volumeUse struct{ lock *flock.Flock }

func (u volumeUse) touch() error { return os.Chtimes(u.lock.Path(), time.Time{}, time.Now()) }

func (u volumeUse) Close() error { return errors.Join(u.touch(), u.lock.Close()) }

// UseVolume makes a volume if need be, and keeps it from removal until Close.
func (d Dirs) UseVolume(name string) (io.Closer, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	use := volumeUse{d.volumeLock(name)}
	err := os.MkdirAll(d.volumesDir(), 0o700)
	if err == nil {
		err = use.lock.RLock()
	}
	if err == nil {
		err = errors.Join(os.MkdirAll(d.VolumePath(name), 0o755), use.touch())
	}
	if err != nil {
		use.lock.Close()
		return nil, fmt.Errorf("cannot use the volume %s: %w", name, err)
	}
	return use, nil
}

// VolumeNames lists the volumes, sorted, without looking inside them.
func (d Dirs) VolumeNames() ([]string, error) {
	entries, err := os.ReadDir(d.volumesDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if CheckName(entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// FindVolume returns the folder of a volume that exists.
func (d Dirs) FindVolume(name string) (string, error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	_, err := os.Lstat(d.VolumePath(name))
	if errors.Is(err, fs.ErrNotExist) {
		names, _ := d.VolumeNames()
		err = text.Hint(fmt.Errorf("no volume is called %q%s", name, text.Suggest(name, names)),
			"a volume is made by the first job that mounts it; see sylph-sbx volume list")
	}
	return d.VolumePath(name), err
}

// Volumes measures every volume.
func (d Dirs) Volumes() ([]Volume, error) {
	names, err := d.VolumeNames()
	if err != nil {
		return nil, err
	}
	volumes := []Volume{}
	for _, name := range names {
		lock := d.volumeLock(name)
		free, err := lock.TryLock()
		lock.Close()
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(lock.Path())
		if err != nil {
			return nil, err
		}
		path := d.VolumePath(name)
		volumes = append(volumes, Volume{name, path, TreeSize(path), info.ModTime().Truncate(time.Second), !free})
	}
	return volumes, nil
}

// RemoveVolume deletes a volume that no job uses.
func (d Dirs) RemoveVolume(name string) error {
	path, err := d.FindVolume(name)
	if err != nil {
		return err
	}
	lock := d.volumeLock(name)
	defer lock.Close()
	free, err := lock.TryLock()
	if err != nil {
		return err
	}
	if !free {
		return text.Hint(fmt.Errorf("the volume %s is in use", name), "sylph-sbx ps shows the running jobs")
	}
	return RemoveTree(path)
}
