package store

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sylph-sbx/internal/filelock"
)

// The layers that no image uses are kept within these, the last used first.
const (
	spareAge   = 7 * 24 * time.Hour
	spareBytes = 10 << 30
)

const forever = time.Duration(math.MaxInt64)

// retention says what to keep of the things that no image uses.
type retention struct {
	layers, mounts time.Duration // since their last use
	bytes          int64         // of layers
}

// A leftover is a folder that nothing uses, with the lock that keeps it so.
type leftover struct {
	area Area
	name string
	lock *os.File
}

// CleanImages removes what no image and no job uses, and returns its size. It
// keeps the layers and the cache mounts that were used within the given times.
func (d Dirs) CleanImages(layers, mounts time.Duration, dryRun bool) (size int64, _ error) {
	if !exists(d.imageNames()) {
		return 0, nil
	}
	leftovers, err := d.claimLeftovers(retention{layers, mounts, math.MaxInt64})
	for _, l := range leftovers {
		defer l.lock.Close()
		size += TreeSize(l.area.Path(l.name))
	}
	if dryRun {
		return size, err
	}
	return size, errors.Join(err, d.removeLeftovers(leftovers))
}

func (d Dirs) freeImageFiles(keep retention) error {
	leftovers, err := d.claimLeftovers(keep)
	return errors.Join(err, d.removeLeftovers(leftovers))
}

// removeLeftovers lets other commands go on meanwhile.
func (d Dirs) removeLeftovers(leftovers []leftover) (err error) {
	for _, l := range leftovers {
		err = errors.Join(err, l.area.Remove(l.name), l.lock.Close())
	}
	// A removal that was killed leaves its mark. No root's name is used twice.
	entries, _ := os.ReadDir(d.roots().Dir)
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name()[1:], d.roots().beside)
		if mark := d.roots().Path(entry.Name()); strings.HasPrefix(name, "root-") && mark == d.roots().mark(name) && !exists(d.roots().Path(name)) {
			err = errors.Join(err, os.RemoveAll(mark))
		}
	}
	return errors.Join(err, d.roots().Sweep(), d.imageLayers().Sweep(), d.imageMounts().Sweep(), d.imageSums().Sweep())
}

func (d Dirs) claimLeftovers(keep retention) (claimed []leftover, _ error) {
	turn, err := d.imageTurn()
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	images, err := d.Images()
	if err != nil { // a damaged record may need any of them
		return nil, err
	}
	names := func(area Area) []string {
		found, failure := area.Names()
		err = errors.Join(err, failure)
		return found
	}
	claim := func(area Area, name string) {
		if lock, busy := filelock.Try(area.Path(name), filelock.Exclusive, 0); busy == nil {
			claimed = append(claimed, leftover{area, name, lock})
		}
	}
	for _, name := range names(d.roots()) {
		if !slices.ContainsFunc(images, func(image Image) bool { return filepath.Base(image.Root) == name }) {
			claim(d.roots(), name)
		}
	}
	used, ages := usedLayers(images), map[string]time.Duration{}
	spare := slices.DeleteFunc(names(d.imageLayers()), func(id string) bool { return used[id] })
	for _, id := range spare {
		ages[id] = ageOf(d.imageLayers().Path(id))
	}
	slices.SortFunc(spare, func(a, b string) int { return cmp.Compare(ages[a], ages[b]) })
	for _, id := range spare {
		if layer, isRecent := d.readLayer(id); isRecent && ages[id] < keep.layers && layer.Size <= keep.bytes {
			keep.bytes -= layer.Size
		} else {
			claim(d.imageLayers(), id)
		}
	}
	for _, name := range names(d.imageMounts()) {
		if ageOf(d.imageMounts().Path(name)) >= keep.mounts {
			claim(d.imageMounts(), name)
		}
	}
	if sums := d.imageSums(); sums.Owns(sumsName) && (len(images) == 0 && keep.layers == 0 || isCrowded(sums.Path(sumsName))) {
		claim(sums, sumsName)
	}
	return claimed, err
}

func ageOf(dir string) time.Duration {
	info, err := os.Stat(dir)
	if err != nil {
		return 0
	}
	return max(0, time.Since(info.ModTime()))
}

// isCrowded holds for a folder of a thousand entries or more.
func isCrowded(dir string) bool {
	opened, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer opened.Close()
	names, _ := opened.Readdirnames(1000)
	return len(names) == 1000
}
