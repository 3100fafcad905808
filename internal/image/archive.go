package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	maxJSON       = 16 << 20
	maxIndexDepth = 4
)

// Import saves as name the image in a docker save or OCI archive, or the root
// file system in a plain tar. The file "-" is stdin.
func Import(ctx context.Context, dirs store.Dirs, name, file string) (store.Image, error) {
	name, err := store.ImageName(name)
	if err != nil {
		return store.Image{}, err
	}
	image, err := importFile(ctx, dirs, name, file)
	if err != nil {
		return image, fmt.Errorf("cannot import %s: %w", text.Path(file), err)
	}
	return image, nil
}

func importFile(ctx context.Context, dirs store.Dirs, name, file string) (_ store.Image, err error) {
	in := os.Stdin
	if file != "-" {
		if in, err = os.Open(file); err != nil {
			return store.Image{}, errors.Unwrap(err)
		}
		defer in.Close()
	}
	bar := newProgress(name)
	defer bar.end()
	if info, err := in.Stat(); err == nil && info.IsDir() {
		return store.Image{}, text.Hint(errors.New("it is a folder"), "run on a folder with --rootfs DIR, or import a tar of it")
	} else if err == nil {
		bar.total = info.Size()
	}
	// The list of layers may come after them, so every kind is unpacked as a plain tar first.
	return create(dirs, name, func(t *tree) (store.Image, error) {
		digest, err := t.unpack(ctx, func() (io.ReadCloser, error) { return bar.watch(in), nil }, io.ErrUnexpectedEOF)
		switch {
		case err != nil:
			return store.Image{}, err
		case t.has("bin") || t.has("usr"):
			return store.Image{Digest: digest}, nil
		case t.has("manifest.json") || t.has("index.json"):
			return t.unpackSelf(ctx, dirs)
		}
		return store.Image{}, text.Hint(errors.New("it has no bin or usr at its top, and is no docker save or OCI archive"),
			"pack a root file system with: tar -C DIR -cf FILE .")
	})
}

func (t *tree) has(name string) bool {
	_, err := os.Lstat(t.root + "/" + name)
	return err == nil
}

// unpackSelf replaces the files of an archive with the image that they describe.
func (t *tree) unpackSelf(ctx context.Context, dirs store.Dirs) (store.Image, error) {
	aside, err := dirs.NewDraft()
	if err != nil {
		return store.Image{}, err
	}
	defer aside.Close()
	entries, err := os.ReadDir(t.root)
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(t.root+"/"+entry.Name(), aside.Root+"/"+entry.Name()))
	}
	if err != nil {
		return store.Image{}, err
	}
	root, err := os.OpenRoot(aside.Root)
	if err != nil {
		return store.Image{}, err
	}
	defer root.Close()
	*t = *newTree(t.root)
	return archive{root}.unpack(ctx, t)
}

// archive reads the files of a docker save or an OCI layout.
type archive struct{ root *os.Root }

func (a archive) unpack(ctx context.Context, t *tree) (store.Image, error) {
	contents, err := a.contents()
	if err != nil {
		return store.Image{}, err
	}
	raw, err := a.read(contents.Config)
	if err != nil {
		return store.Image{}, err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil {
		return store.Image{}, fmt.Errorf("its config: %w", err)
	}
	var layers []layer
	for _, file := range contents.Layers {
		layers = append(layers, func() (io.ReadCloser, error) { return a.root.Open(file) })
	}
	image, err := t.addLayers(ctx, config, layers)
	image.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256(raw))
	return image, err
}

// contents names the config and the layers of the archive's one image.
func (a archive) contents() (tarball.Descriptor, error) {
	var images tarball.Manifest
	err := a.decode("manifest.json", &images)
	if errors.Is(err, os.ErrNotExist) {
		images, err = a.fromIndex("index.json", maxIndexDepth)
	}
	switch {
	case err != nil:
		return tarball.Descriptor{}, err
	case len(images) != 1:
		return tarball.Descriptor{}, text.Hint(fmt.Errorf("it holds %d images for this machine", len(images)), "save exactly one")
	}
	return images[0], nil
}

func (a archive) fromIndex(file string, depth int) (images tarball.Manifest, _ error) {
	var document struct { // an index or a manifest
		Manifests, Layers []v1.Descriptor
		Config            *v1.Descriptor
	}
	if err := a.decode(file, &document); err != nil {
		return nil, err
	}
	if document.Config != nil {
		image := tarball.Descriptor{Config: blobPath(*document.Config)}
		for _, layer := range document.Layers {
			image.Layers = append(image.Layers, blobPath(layer))
		}
		return tarball.Manifest{image}, nil
	}
	if depth == 0 {
		return nil, fmt.Errorf("its indexes are nested over %d deep", maxIndexDepth)
	}
	for _, child := range document.Manifests {
		if p := child.Platform; p != nil && (p.OS != "linux" || p.Architecture != runtime.GOARCH) {
			continue
		}
		found, err := a.fromIndex(blobPath(child), depth-1)
		if err != nil {
			return nil, err
		}
		// One image may be listed once for each of its tags.
		images = slices.CompactFunc(append(images, found...), func(a, b tarball.Descriptor) bool { return a.Config == b.Config })
	}
	return images, nil
}

func blobPath(blob v1.Descriptor) string {
	return "blobs/" + blob.Digest.Algorithm + "/" + blob.Digest.Hex
}

func (a archive) decode(file string, into any) error {
	raw, err := a.read(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(raw, into); err != nil {
		return fmt.Errorf("%q: %w", file, err)
	}
	return nil
}

// read returns a small file, and checks it if its name is a digest.
func (a archive) read(file string) ([]byte, error) {
	if info, err := a.root.Stat(file); err == nil && info.Size() > maxJSON {
		return nil, fmt.Errorf("%q is over %s", file, text.Bytes(maxJSON))
	}
	raw, err := a.root.ReadFile(file)
	if sum, named := strings.CutPrefix(file, "blobs/sha256/"); err == nil && named &&
		sum != fmt.Sprintf("%x", sha256.Sum256(raw)) {
		return nil, fmt.Errorf("%q does not match its digest", file)
	}
	return raw, err
}
