// Package image makes root file systems: from a registry, an archive or a
// Dockerfile. Its libraries are slow to start, so only sylph-sbx-image links it.
//
// An image is unpacked into a draft, and gets its name last. Whatever goes
// wrong before that, the images that have names stay as they were.
package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// maxPadding is how much may follow the end of a tar stream.
const maxPadding = 16 << 20

// A layer opens a tar stream, compressed or not.
type layer func() (io.ReadCloser, error)

// create has fill write a new root, and saves that as the image that fill describes.
func create(dirs store.Dirs, name string, fill func(*tree) (store.Image, error)) (store.Image, error) {
	draft, err := dirs.NewDraft()
	if err != nil {
		return store.Image{}, err
	}
	defer draft.Close()
	t := newTree(draft.Root)
	image, err := fill(t)
	if err == nil {
		err = errors.Join(t.makeRunnable(), syncAll(t.root))
	}
	if err != nil {
		return store.Image{}, err
	}
	image.Name, image.Root = name, t.root
	image.Size, image.Created = store.TreeSize(t.root), time.Now().Truncate(time.Second)
	return image, dirs.SaveImage(image)
}

// syncAll keeps a power cut from leaving a name on empty files.
func syncAll(root string) error {
	dir, err := os.Open(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}

// reuse gives name to an image with that digest, if there is one.
func reuse(dirs store.Dirs, name, digest string) (_ store.Image, found bool, _ error) {
	image, err := dirs.Image(name)
	if err == nil && image.Digest == digest && image.Name == name {
		return image, true, nil
	}
	images, err := dirs.Images()
	for _, image := range images {
		if image.Digest == digest {
			image.Name = name
			return image, true, dirs.SaveImage(image)
		}
	}
	return store.Image{}, false, err
}

// addLayers unpacks an image, checking each layer against the digest in its config.
func (t *tree) addLayers(ctx context.Context, config *v1.ConfigFile, layers []layer) (store.Image, error) {
	if config.Architecture != "" && config.Architecture != runtime.GOARCH || config.OS != "" && config.OS != "linux" {
		return store.Image{}, fmt.Errorf("it is for %q, and this machine is linux/%s", config.OS+"/"+config.Architecture, runtime.GOARCH)
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return store.Image{}, fmt.Errorf("it has %d layers, and its config names %d", len(layers), len(config.RootFS.DiffIDs))
	}
	for i, open := range layers {
		// Some builders write no end marker, and the digest tells a cut.
		digest, err := t.unpack(ctx, open, io.EOF)
		if want := config.RootFS.DiffIDs[i].String(); err == nil && digest != want {
			err = fmt.Errorf("its digest is %s, and not %s", digest, want)
		}
		if err != nil {
			return store.Image{}, fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	return store.Image{Env: config.Config.Env, WorkDir: config.Config.WorkingDir}, nil
}

// unpack adds a layer, and returns the digest of its tar stream. A stream that
// stops between two entries, with no end marker, counts as failing with atEnd.
func (t *tree) unpack(ctx context.Context, open layer, atEnd error) (string, error) {
	packed, err := open()
	if err != nil {
		return "", err
	}
	defer packed.Close()
	defer context.AfterFunc(ctx, func() { packed.Close() })()
	stream, err := decompress(bufio.NewReaderSize(packed, 256<<10))
	if err != nil {
		return "", err
	}
	defer stream.Close()
	hash := sha256.New()
	if err = t.addLayer(io.MultiReader(io.TeeReader(stream, hash), failing{atEnd})); err == nil {
		// Checksums come at the very end.
		_, err = io.Copy(hash, io.LimitReader(stream, maxPadding))
	}
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it is cut short, or is no tar archive")
	case errors.Is(err, tar.ErrHeader):
		err = errors.New("it is damaged, or is no tar archive")
	case errors.Is(err, unix.ENOSPC):
		err = text.Hint(err, "free space with sylph-sbx image rm, or set data-dir to another disk")
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

func decompress(packed *bufio.Reader) (io.ReadCloser, error) {
	start, _ := packed.Peek(10)
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzip.NewReader(packed)
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		decoder, err := zstd.NewReader(packed, zstd.WithDecoderMaxWindow(128<<20)) // what zstd --long writes
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case bytes.HasPrefix(start, []byte("BZh")) && bytes.HasSuffix(start, []byte("1AY&SY")):
		return io.NopCloser(bzip2.NewReader(packed)), nil
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		return nil, text.Hint(errors.New("it is compressed with xz"), "xz -dc FILE | sylph-sbx image import NAME -")
	}
	return io.NopCloser(packed), nil
}

// makeRunnable adds the mount points and files that every job needs, so that
// none has to be worked around at each start.
func (t *tree) makeRunnable() error {
	for _, name := range []string{"/proc", "/dev", "/run", "/tmp", "/var/tmp"} {
		file, err := t.locate(name)
		if err != nil {
			return err
		}
		if info, _ := os.Lstat(file); info == nil || !info.IsDir() {
			if err := t.put(&tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o755}, nil); err != nil {
				return err
			}
		}
	}
	_, _ = t.folder("/root") // the home of a build, which can do without
	for _, name := range policy.HostFiles() {
		link := &tar.Header{Name: "/etc/" + name, Typeflag: tar.TypeSymlink, Linkname: policy.HostFilesDir + "/" + name}
		if err := t.put(link, nil); err != nil {
			return err
		}
	}
	return nil
}

// mendModes gives what a job wrote the modes that put would have.
func (t *tree) mendModes() error {
	return filepath.WalkDir(t.root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case !entry.IsDir() && !entry.Type().IsRegular():
			return os.Remove(file)
		case usable(info.Mode()) != info.Mode():
			return os.Chmod(file, usable(info.Mode()))
		}
		return nil
	})
}
