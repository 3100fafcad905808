package image

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// A workCopy is the private tree on which a stage's RUNs work. Making one costs
// as much as the stage is large, so a rebuild leaves the files that no step
// touched to the next, as a layer that no image uses.
type workCopy struct {
	*tree
	dir     string // holds the tree
	key     string // of that layer: there is one for each name and stage
	content string // of the state that it was copied from
	copied  survey // as it was then; nil if it is not to be kept
}

const (
	layerContent = "/content"
	worthKeeping = 32 << 20 // less is copied in no time
)

// newWorkCopy copies a state's files, or only those that an earlier copy lacks.
func (b *builder) newWorkCopy(ctx context.Context, s *state) (w *workCopy, err error) {
	w = &workCopy{key: keyOf("copy", b.Names[0], strconv.Itoa(len(b.states))), content: s.content}
	if w.dir, err = b.lease.NewRoot(); err != nil {
		return nil, err
	}
	if w.tree = newTree(w.dir + layerFiles); b.takeKept(w) {
		if err = b.assemble(ctx, s); err == nil {
			err = merge(ctx, s.draft.root, w.root, copiedIfAbsent, nil)
		}
	} else if err = os.Mkdir(w.root, 0o755); err == nil {
		err = b.fill(ctx, w.tree, s, copied)
	}
	size := s.base.Size
	for _, layer := range s.layers {
		size += layer.Size
	}
	if _, isNew := b.Dirs.Image(b.Names[0]); err == nil && isNew == nil && size >= worthKeeping {
		w.copied, err = w.survey()
	}
	return w, err
}

// takeKept reports whether w has got an earlier copy of the same files. Only one build can move that.
func (b *builder) takeKept(w *workCopy) bool {
	kept := b.lease.FindLayer(w.key)
	if kept == nil || b.lease.GiveUpLayer(*kept) != nil {
		return false
	}
	dir := b.lease.LayerPath(*kept)
	content, _ := os.ReadFile(dir + layerContent)
	return string(content) == w.content && os.Rename(dir+layerFiles, w.root) == nil
}

// putAway ends the use of a copy, however its steps ended.
func (b *builder) putAway(ctx context.Context, w *workCopy) {
	defer b.lease.DropRoot(w.dir)
	if w.copied == nil || ctx.Err() != nil || w.removeChanged() != nil {
		return
	}
	_, _ = b.lease.NewLayer(w.key, func(dir string) error { // else the next build copies all
		if err := os.WriteFile(dir+layerContent, []byte(w.content), 0o600); err != nil {
			return err
		}
		return os.Rename(w.root, dir+layerFiles)
	})
}

// removeChanged leaves only files that are as they were copied, and folders that were there.
func (w *workCopy) removeChanged() error {
	return filepath.WalkDir(w.root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == w.root {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if stamp, was := w.copied[file[len(w.root)+1:]]; was && (entry.IsDir() || stamp == w.stamp(info)) {
			return nil
		}
		if err := os.RemoveAll(file); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}
