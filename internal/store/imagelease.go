package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/filelock"
)

// An ImageLayer is what one step of a build, or one tar stream of an image, changed.
type ImageLayer struct {
	ID   string `json:"id"` // its key, and the time that it was made
	Size int64  `json:"size_bytes"`
}

// layerRecord is written last. Nothing of a layer is synced until an image uses
// it, so one that no image uses counts only until the machine restarts.
type layerRecord struct {
	Size int64  `json:"size_bytes"`
	Boot string `json:"boot"`
}

const layerRecordFile = "layer.json"

func (d Dirs) imageLayers() Area { return Area{Dir: filepath.Join(d.Data, "images", "layers")} }
func (d Dirs) imageMounts() Area {
	return Area{Dir: filepath.Join(d.Data, "images", "mounts"), beside: ".mark"}
}

// imageSums has one folder, of links that each hold the sum of some files.
func (d Dirs) imageSums() Area { return Area{Dir: filepath.Join(d.Data, "images")} }

const sumsName = "sums"

// readLayer reports whether a layer is whole and was made since the machine started.
func (d Dirs) readLayer(id string) (layer ImageLayer, isRecent bool) {
	record, err := ReadRecord[layerRecord](filepath.Join(d.imageLayers().Path(id), layerRecordFile))
	return ImageLayer{id, record.Size}, err == nil && record.Boot == bootID()
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

func usedLayers(images []Image) map[string]bool {
	used := map[string]bool{}
	for _, image := range images {
		for _, part := range image.Stored.Parts {
			used[part.ID] = true
		}
		for _, id := range image.Stored.Steps {
			used[id] = true
		}
	}
	return used
}

// A Lease keeps the roots and layers that one pull or build uses from being removed.
type Lease struct {
	dirs   Dirs
	held   map[string]*os.File
	layers []string // sorted
	used   map[string]bool

	dropping sync.WaitGroup
}

// NewLease makes nothing yet.
func (d Dirs) NewLease() *Lease {
	images, _ := d.Images()
	l := &Lease{dirs: d, held: map[string]*os.File{}, used: usedLayers(images)}
	entries, _ := os.ReadDir(d.imageLayers().Dir) // what cannot be read is made again
	for _, entry := range entries {
		l.layers = append(l.layers, entry.Name())
	}
	return l
}

// Close removes the roots that were not saved, and what killed commands left.
// Layers stay for a while, so that a failed build goes on where it stopped.
func (l *Lease) Close() {
	l.dropping.Wait()
	for _, use := range l.held {
		use.Close()
	}
	// What cannot be removed now is tried again, and reported, by clean.
	_ = l.dirs.freeImageFiles(retention{layers: spareAge, bytes: spareBytes, mounts: forever})
}

func (l *Lease) hold(dir string) error {
	if l.held[dir] != nil {
		return nil
	}
	use, err := filelock.Try(dir, filelock.Shared, 0) // it is busy only while it is being removed
	if err == nil {
		l.held[dir] = use
	}
	return err
}

func (l *Lease) make(area Area, name string) error {
	turn, err := l.dirs.imageTurn()
	if err != nil {
		return err
	}
	defer turn.Close()
	if err := area.Make(name); err != nil {
		return err
	}
	return l.hold(area.Path(name))
}

// Hold keeps the files of an image, and the layers that they are shared with.
func (l *Lease) Hold(image Image) error {
	if err := l.hold(image.Root); err != nil {
		return fmt.Errorf("the files of %s are gone: %w", image.Name, err)
	}
	for _, part := range image.Stored.Parts {
		_ = l.hold(l.LayerPath(part)) // the root is whole without it
	}
	return nil
}

// NewRoot makes an empty folder, which is kept only if an image is saved with it.
func (l *Lease) NewRoot() (string, error) {
	name := "root-" + strings.ToLower(rand.Text()[:12])
	if err := l.make(l.dirs.roots(), name); err != nil {
		return "", fmt.Errorf("cannot make room for an image: %w", err)
	}
	return l.dirs.roots().Path(name), nil
}

// DropRoot starts to remove one that is no longer needed.
func (l *Lease) DropRoot(root string) {
	use := l.held[root]
	delete(l.held, root)
	l.dropping.Go(func() {
		_ = l.dirs.roots().Remove(filepath.Base(root)) // Close tries again
		use.Close()
	})
}

// Sync writes a root to disk, so that a power cut leaves no name on empty files.
func (l *Lease) Sync(root string) error {
	l.dropping.Wait() // or those would be written too
	return unix.Syncfs(int(l.held[root].Fd()))
}

// Save gives image.Root, which the lease holds, its name, in place of any image of that name.
func (l *Lease) Save(image Image) error {
	image.Root, image.Env = filepath.Base(image.Root), append([]string{}, image.Env...)
	return l.dirs.rename(image.Name, func(record string) error { return WriteRecord(record, image) })
}

// LayerPath returns a layer's folder.
func (l *Lease) LayerPath(layer ImageLayer) string { return l.dirs.imageLayers().Path(layer.ID) }

// FindLayer returns the newest layer that was made with a key, or nil.
func (l *Lease) FindLayer(key string) *ImageLayer {
	end, _ := slices.BinarySearch(l.layers, key+"~")
	for i := end - 1; i >= 0 && strings.HasPrefix(l.layers[i], key); i-- {
		layer, isRecent := l.dirs.readLayer(l.layers[i])
		if (isRecent || l.used[layer.ID]) && l.hold(l.LayerPath(layer)) == nil {
			_ = os.Chtimes(l.LayerPath(layer), time.Time{}, time.Now()) // the time of its last use
			return &layer
		}
	}
	return nil
}

// GiveUpLayer takes a layer out of the cache. Its folder stays until Close. Of several callers, one succeeds.
func (l *Lease) GiveUpLayer(layer ImageLayer) error {
	return os.Remove(filepath.Join(l.LayerPath(layer), layerRecordFile))
}

// NewLayer has fill write a layer's folder.
func (l *Lease) NewLayer(key string, fill func(dir string) error) (*ImageLayer, error) {
	layer := ImageLayer{ID: fmt.Sprintf("%s.%016x.%d", key, time.Now().UnixNano(), os.Getpid())}
	dir := l.LayerPath(layer)
	if err := l.make(l.dirs.imageLayers(), layer.ID); err != nil {
		return nil, err
	}
	if err := fill(dir); err != nil {
		return nil, err
	}
	layer.Size = TreeSize(dir)
	at, _ := slices.BinarySearch(l.layers, layer.ID)
	l.layers = slices.Insert(l.layers, at, layer.ID)
	record, err := json.Marshal(layerRecord{layer.Size, bootID()})
	return &layer, cmp.Or(err, os.WriteFile(filepath.Join(dir, layerRecordFile), record, 0o600))
}

// Sum returns what compute gave for a key before, or else calls it.
func (l *Lease) Sum(key string, compute func() (string, error)) (string, error) {
	link := filepath.Join(l.dirs.imageSums().Path(sumsName), key)
	if sum, err := os.Readlink(link); err == nil {
		return sum, nil
	}
	sum, err := compute()
	if err == nil && l.dirs.imageSums().Make(sumsName) == nil {
		_ = os.Symlink(sum, link) // else it is computed again
	}
	return sum, err
}

// CacheMountPath returns the folder of a RUN --mount=type=cache.
func (d Dirs) CacheMountPath(id string) string {
	return d.imageMounts().Path(fmt.Sprintf("%.16x", sha256.Sum256([]byte(id))))
}

// UseCacheMount makes that folder if need be, and locks it. It calls waiting if another build is in the way.
func (d Dirs) UseCacheMount(ctx context.Context, id string, how filelock.How, waiting func()) (*os.File, error) {
	dir := d.CacheMountPath(id)
	for {
		if err := d.imageMounts().Make(filepath.Base(dir)); err != nil {
			return nil, err
		}
		use, err := filelock.Try(dir, how, 0)
		if errors.Is(err, filelock.ErrBusy) {
			waiting()
			use, err = filelock.Wait(ctx, dir, how)
		}
		if !errors.Is(err, os.ErrNotExist) { // else clean came between
			_ = os.Chtimes(dir, time.Time{}, time.Now())
			return use, err
		}
	}
}
