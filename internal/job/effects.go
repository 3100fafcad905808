package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
)

// claim performs the effects that keep what the job needs from being removed while it waits.
func (j *Job) claim(ctx context.Context) error { return j.performAll(ctx, true) }

// prepare performs the others, once it is the job's turn.
func (j *Job) prepare(ctx context.Context) error { return j.performAll(ctx, false) }

func (j *Job) performAll(ctx context.Context, claims bool) error {
	for _, effect := range j.effects {
		if isClaim(effect) != claims {
			continue
		}
		if err := j.perform(ctx, effect); err != nil {
			return err
		}
	}
	return nil
}

func isClaim(effect plan.Effect) bool {
	switch effect.(type) {
	case plan.UseVolume, plan.UseFolder:
		return true
	}
	return false
}

func (j *Job) perform(ctx context.Context, effect plan.Effect) (err error) {
	dirs := j.spec.Dirs
	switch e := effect.(type) {
	case plan.UseVolume:
		return j.keep(dirs.UseVolume(e.Name))
	case plan.OpenLayer:
		lock, err := e.Layer.Open(e)
		j.config.Hold = append(j.config.Hold, lock)
		if _, kept := e.Layer.(plan.KeptLayer); kept { // any other is locked until its changes are read
			return j.keep(lock, err)
		}
		return err
	case plan.LeaseCaches:
		lease, err := cache.Take(dirs, j.spec.Project, e.Caches, e.Mounts)
		if err == nil {
			j.config.Hold = append(j.config.Hold, lease.Lock)
			j.useLayers(lease.Layers)
		}
		return j.keep(lease, err)
	case plan.SeedAgent:
		return e.Agent.Seed(e.Turn)
	case plan.ShareLock:
		_, err = admit.LockFile(dirs, e.Name)
	case plan.UseFolder:
		err = j.keep(filelock.Wait(ctx, e.Path, filelock.Shared))
	case *plan.CopyPublic:
		err = j.copyPublic(e)
	case plan.MakeScratch:
		j.makeScratch(e)
	case plan.MakeFolder:
		err = os.MkdirAll(e.Path, 0o700)
	case plan.MakeFile:
		err = makeFile(e.Dir, e.Name)
	case plan.WriteState:
		_ = store.WriteCache(e.Path, e.Data) // a job must start on a full disk, to clean it up
	case plan.RecordMasks:
		err = dirs.UpdateMaskedFiles(e.Added, e.Released)
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return fmt.Errorf("cannot %s: %w", effect, err)
	}
	return nil
}

func makeFile(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		return file.Close()
	} else if os.IsExist(err) {
		return nil
	}
	return err
}

// keep holds what an effect took until the job's processes are gone.
func (j *Job) keep(held io.Closer, err error) error {
	if err == nil {
		j.closeAtEnd(held)
	}
	return err
}

// useLayers moves the overlays of caches into the slot that was free.
func (j *Job) useLayers(layers []overlay.Mount) {
	for _, layer := range layers {
		for i := range j.spec.Mounts {
			if m := &j.spec.Mounts[i]; m.Kind == overlay.Layered && m.Rule == layer.Rule {
				m.Upper, m.Scratch, m.Between = layer.Upper, layer.Scratch, layer.Between
			}
		}
	}
}

// relocate puts the folder that an effect chose in place of the one that stood for it.
func (j *Job) relocate(planned, chosen string) {
	for i := range j.spec.Mounts {
		m := &j.spec.Mounts[i]
		for _, path := range []*string{&m.Source, &m.Upper, &m.Scratch} {
			if overlay.Within(planned, *path) {
				*path = chosen + (*path)[len(planned):]
			}
		}
	}
}
