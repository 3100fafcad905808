package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"sylph-sbx/internal/filelock"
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

// volumes are marked by their lock. Their users share it, and its time is that of
// the last use.
func (d Dirs) volumes() Area { return Area{Dir: filepath.Join(d.Data, "volumes"), beside: ".lock"} }

// VolumePath returns a volume's folder, whether or not it exists.
func (d Dirs) VolumePath(name string) string { return d.volumes().Path(name) }

type volumeUse struct{ lock *os.File }

func (u volumeUse) touch() error { return os.Chtimes(u.lock.Name(), time.Time{}, time.Now()) }

func (u volumeUse) Close() error { return errors.Join(u.touch(), u.lock.Close()) }

// UseVolume makes a volume if need be, and keeps it from removal until Close.
func (d Dirs) UseVolume(name string) (io.Closer, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	var use volumeUse
	err := d.volumes().Make(name)
	if err == nil {
		use.lock, err = filelock.Wait(context.Background(), d.volumes().mark(name), filelock.Shared|filelock.Create)
	}
	if err == nil { // it may have been removed during the wait
		err = errors.Join(os.MkdirAll(d.VolumePath(name), 0o755), use.touch())
	}
	if err != nil {
		use.lock.Close()
		return nil, fmt.Errorf("cannot use the volume %s: %w", name, err)
	}
	return use, nil
}

// VolumeNames lists the volumes, sorted, without looking inside them.
func (d Dirs) VolumeNames() ([]string, error) { return d.volumes().Names() }

// FindVolume returns the folder of a volume that exists.
func (d Dirs) FindVolume(name string) (string, error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	if !d.volumes().Owns(name) {
		names, _ := d.VolumeNames()
		return "", text.Hint(fmt.Errorf("no volume is called %q%s", name, text.Suggest(name, names)),
			"a volume is made by the first job that mounts it; see sylph-sbx volume list")
	}
	return d.VolumePath(name), nil
}

// Volumes measures every volume.
func (d Dirs) Volumes() ([]Volume, error) {
	names, err := d.VolumeNames()
	if err != nil {
		return nil, err
	}
	volumes := []Volume{}
	for _, name := range names {
		lock, busy := filelock.Try(d.volumes().mark(name), filelock.Exclusive, 0)
		lock.Close()
		info, err := os.Stat(d.volumes().mark(name))
		if err != nil {
			return nil, err
		}
		path := d.VolumePath(name)
		volumes = append(volumes, Volume{name, path, TreeSize(path), info.ModTime().Truncate(time.Second), errors.Is(busy, filelock.ErrBusy)})
	}
	return volumes, nil
}

// RemoveVolume deletes a volume that no job uses.
func (d Dirs) RemoveVolume(name string) error {
	if _, err := d.FindVolume(name); err != nil {
		return err
	}
	lock, err := filelock.Try(d.volumes().mark(name), filelock.Exclusive, 0)
	if errors.Is(err, filelock.ErrBusy) {
		return text.Hint(fmt.Errorf("the volume %s is in use", name), "sylph-sbx ps shows the running jobs")
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	return d.volumes().Remove(name)
}
