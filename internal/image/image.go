// Package image makes root file systems: from a registry, an archive or a
// Dockerfile. Its libraries are slow to start, so only sylph-sbx-image links it.
//
// An image's root is a whole tree of hard links into layers, so images share
// their files, and a run mounts no layer. A RUN works on a private copy, since
// gzip and others treat a file with several names differently.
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
	"github.com/therootcompany/xz"
	"golang.org/x/sys/unix"

	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	maxPadding = 16 << 20  // after the end of a tar stream
	maxWindow  = 128 << 20 // of a decompressor: what zstd --long writes
	maxLayers  = 1000
)

// A stream opens a tar stream, compressed or not.
type stream func() (io.ReadCloser, error)

// A draft is a tree, and the layers that it was made of.
type draft struct {
	*tree
	lease *store.Lease
	parts []store.ImageLayer
}

func newDraft(lease *store.Lease) (*draft, error) {
	root, err := lease.NewRoot()
	return &draft{tree: newTree(root), lease: lease}, err
}

// save gives the draft's files to an image.
func (d *draft) save(image store.Image) (store.Image, error) {
	if err := errors.Join(d.makeRunnable(), d.lease.Sync(d.root)); err != nil {
		return image, err
	}
	image.Root, image.Created, image.Stored.Parts = d.root, time.Now().Truncate(time.Second), d.parts
	image.Size = store.TreeSize(d.root)
	if len(d.parts) > 0 {
		image.Stored.Folders = folderSize(d.root)
	}
	return image, d.lease.Save(image)
}

// folderSize is what the folders of a tree take, which no two trees share.
func folderSize(root string) (size int64) {
	_ = filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		var stat unix.Stat_t
		if err == nil && entry.IsDir() && unix.Lstat(dir, &stat) == nil {
			size += stat.Blocks * 512
		}
		return nil
	})
	return size
}

// twin returns an image with that content, if there is one, and keeps its files.
func twin(dirs store.Dirs, lease *store.Lease, matches func(store.Image) bool) (store.Image, bool) {
	images, _ := dirs.Images() // a damaged record matches nothing
	for _, image := range images {
		if matches(image) && lease.Hold(image) == nil {
			return image, true
		}
	}
	return store.Image{}, false
}

// withSpaceHint adds the way out of a full disk.
func withSpaceHint(err error) error {
	if store.IsFull(err) {
		return text.Hint(err, "free space with sylph-sbx clean or sylph-sbx image rm, or set data-dir to another disk")
	}
	return err
}

// keyOf makes a key for the cache.
func keyOf(words ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "1 %q", words)))
}

// A stack is the layers of an OCI image, and those of them that are here already.
type stack struct {
	digests, keys []string
	found         []*store.ImageLayer
}

func newStack(lease *store.Lease, config *v1.ConfigFile, layers int) (s stack, _ error) {
	switch {
	case config.Architecture != "" && config.Architecture != runtime.GOARCH || config.OS != "" && config.OS != "linux":
		return s, fmt.Errorf("it is for %q, and this machine is %s", config.OS+"/"+config.Architecture, platform)
	case layers != len(config.RootFS.DiffIDs):
		return s, fmt.Errorf("it has %d layers, and its config names %d", layers, len(config.RootFS.DiffIDs))
	case layers > maxLayers:
		return s, fmt.Errorf("it has over %d layers, which is the limit", maxLayers)
	}
	key := ""
	for _, digest := range config.RootFS.DiffIDs {
		// What a tar stream changes depends on the links in the layers below it.
		key = keyOf(key, digest.String())
		s.digests, s.keys, s.found = append(s.digests, digest.String()), append(s.keys, key), append(s.found, lease.FindLayer(key))
	}
	return s, nil
}

// addStack unpacks the layers that are not here yet, each checked against its digest.
func (d *draft) addStack(ctx context.Context, s stack, streams []stream) error {
	for i, open := range streams {
		layer, err := s.found[i], error(nil)
		if layer != nil {
			err = d.apply(ctx, d.lease.LayerPath(*layer), linked)
		} else if err = checked(ctx, open, s.digests[i], d.addLayer); err == nil {
			layer, err = d.keep(ctx, d.lease, s.keys[i], linked)
		}
		if err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(streams), err)
		}
		d.parts = append(d.parts, *layer)
	}
	return nil
}

func checked(ctx context.Context, open stream, want string, read func(io.Reader) error) error {
	// Some builders write no end marker, and the digest tells a cut.
	digest, err := unpack(ctx, open, io.EOF, read)
	if err == nil && digest != want {
		err = fmt.Errorf("its digest is %s, and not %s", digest, want)
	}
	return err
}

// imageOf returns what a config says of an image whose files its digest settles.
func imageOf(config *v1.ConfigFile, digest, source string) store.Image {
	c := config.Config
	return store.Image{Digest: digest, Env: c.Env, WorkDir: c.WorkingDir, Stored: store.Stored{
		Source: source, Content: digest, Config: store.BuildConfig{Shell: c.Shell, User: c.User, OnBuild: c.OnBuild},
	}}
}

// unpack passes a tar stream to read, and returns its digest. A stream that
// stops between two entries, with no end marker, counts as failing with atEnd.
func unpack(ctx context.Context, open stream, atEnd error, read func(io.Reader) error) (string, error) {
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
	if err = read(io.MultiReader(io.TeeReader(stream, hash), failing{atEnd})); err == nil {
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
		decoder, err := zstd.NewReader(packed, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case bytes.HasPrefix(start, []byte("BZh")) && bytes.HasSuffix(start, []byte("1AY&SY")):
		return io.NopCloser(bzip2.NewReader(packed)), nil
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		decoder, err := xz.NewReader(packed, maxWindow)
		return io.NopCloser(decoder), err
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
		if target, _ := os.Readlink(t.root + link.Name); target == link.Linkname {
			continue
		}
		if err := t.put(link, nil); err != nil {
			return err
		}
	}
	return nil
}
