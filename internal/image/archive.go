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
		return image, fmt.Errorf("cannot import %s: %w", text.Path(file), withSpaceHint(err))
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
	lease := dirs.NewLease()
	defer lease.Close()
	d, err := newDraft(lease)
	if err != nil {
		return store.Image{}, err
	}
	// The list of layers may come after them, so every kind is unpacked as a plain tar first.
	digest, err := unpack(ctx, func() (io.ReadCloser, error) { return bar.watch(in), nil }, io.ErrUnexpectedEOF, d.addLayer)
	switch {
	case err != nil:
		return store.Image{}, err
	case d.has("bin") || d.has("usr"):
		image, found := twin(dirs, lease, func(other store.Image) bool { return other.Digest == digest })
		if image.Name, image.Stored.Source = name, store.MadeHere; found {
			return image, lease.Save(image)
		}
		image.Digest, image.Stored.Content = digest, digest
		return d.save(image)
	case d.has("manifest.json") || d.has("index.json"):
		root, err := os.OpenRoot(d.root)
		if err != nil {
			return store.Image{}, err
		}
		defer root.Close()
		return archive{root}.save(ctx, lease, name)
	}
	return store.Image{}, text.Hint(errors.New("it has no bin or usr at its top, and is no docker save or OCI archive"),
		"pack a root file system with: tar -C DIR -cf FILE .")
}

func (t *tree) has(name string) bool {
	_, err := os.Lstat(t.root + "/" + name)
	return err == nil
}

// archive reads the files of a docker save or an OCI layout.
type archive struct{ root *os.Root }

func (a archive) save(ctx context.Context, lease *store.Lease, name string) (image store.Image, _ error) {
	contents, err := a.contents()
	if err != nil {
		return image, err
	}
	raw, err := a.read(contents.Config)
	if err != nil {
		return image, err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil {
		return image, fmt.Errorf("its config: %w", err)
	}
	layers, err := newStack(lease, config, len(contents.Layers))
	if err != nil {
		return image, err
	}
	var streams []stream
	for i, file := range contents.Layers {
		streams = append(streams, func() (io.ReadCloser, error) { return a.root.Open(file) })
		// A damaged archive is refused here as it would be on another machine.
		if layers.found[i] != nil {
			if err := checked(ctx, streams[i], layers.digests[i], discard); err != nil {
				return image, fmt.Errorf("layer %d of %d: %w", i+1, len(contents.Layers), err)
			}
		}
	}
	d, err := newDraft(lease)
	if err == nil {
		err = d.addStack(ctx, layers, streams)
	}
	if err != nil {
		return image, err
	}
	image = imageOf(config, fmt.Sprintf("sha256:%x", sha256.Sum256(raw)), store.MadeHere)
	image.Name = name
	return d.save(image)
}

func discard(stream io.Reader) error {
	_, err := io.Copy(io.Discard, io.LimitReader(stream, maxBytes))
	return err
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
