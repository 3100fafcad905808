package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const (
	sideBySide = 4 // downloads
	attempts   = 4 // at each
	firstPause = 250 * time.Millisecond
	maxSilence = time.Minute
)

// Pull fetches an image from a registry and saves it as tag, or else by its reference.
func Pull(ctx context.Context, dirs store.Dirs, reference, tag string) (store.Image, error) {
	lease := dirs.NewLease()
	defer lease.Close()
	return pull(ctx, dirs, lease, reference, tag)
}

func pull(ctx context.Context, dirs store.Dirs, lease *store.Lease, reference, tag string) (image store.Image, _ error) {
	tag, err := store.ImageName(cmp.Or(tag, reference))
	if err != nil {
		return image, err
	}
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return image, fmt.Errorf("%q is no image reference; write [REGISTRY/]NAME[:TAG][@sha256:DIGEST], "+
			"with NAME in lower case", text.Line(reference, 80))
	}
	ctx, cancel := context.WithCancel(ctx) // every request for the image keeps this one
	defer cancel()
	found, err := findManifest(ctx, parsed)
	if err == nil {
		var isHere bool
		// Format 1 kept too little of an image's config to build on.
		image, isHere = twin(dirs, lease, func(other store.Image) bool {
			return other.Digest == found.Digest.String() && other.Stored.Content != ""
		})
		if image.Name, image.Stored.Source = tag, reference; isHere {
			return image, lease.Save(image)
		}
		image, err = fetchImage(ctx, cancel, lease, found, reference, tag)
	}
	if isRefusal(err) {
		err = text.Hint(err, "check the name and the tag; for a private image, docker login or podman login to %s first",
			parsed.Context().RegistryStr())
	}
	if err != nil {
		return image, fmt.Errorf("cannot pull %s: %w", reference, withSpaceHint(err))
	}
	return image, nil
}

// isRefusal reports whether a registry gave an answer that it would give again.
func isRefusal(err error) bool {
	answer, ok := errors.AsType[*transport.Error](err)
	return ok && answer.StatusCode < http.StatusInternalServerError && answer.StatusCode != http.StatusTooManyRequests
}

// findManifest tries each login in turn, since one may have expired.
func findManifest(ctx context.Context, reference name.Reference) (found *remote.Descriptor, err error) {
	known, unread := logins(reference.Context())
	for _, login := range known {
		found, err = remote.Get(reference, remote.WithContext(ctx), remote.WithAuth(login), remote.WithTransport(newTransport()),
			remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
		if !isRefusal(err) {
			return found, err
		}
	}
	return nil, errors.Join(err, unread)
}

func fetchImage(ctx context.Context, cancel func(), lease *store.Lease, found *remote.Descriptor, reference, tag string) (image store.Image, _ error) {
	source, err := found.Image()
	if err != nil {
		return image, err
	}
	manifest, err := source.Manifest()
	if err != nil {
		return image, err
	}
	if size := manifest.Config.Size; size < 0 || size > maxJSON {
		return image, fmt.Errorf("its config is over %s, which is the limit", text.Bytes(maxJSON))
	}
	config, err := source.ConfigFile()
	if err != nil {
		return image, err
	}
	layers, err := newStack(lease, config, len(manifest.Layers))
	if err != nil {
		return image, err
	}
	d, err := newDraft(lease)
	if err != nil {
		return image, err
	}
	bar := newProgress(tag)
	defer bar.end()
	streams, wait := fetchLayers(ctx, source, manifest.Layers, layers, filepath.Dir(d.root), bar)
	err = d.addStack(ctx, layers, streams)
	cancel()
	if wait(); err != nil {
		return image, err
	}
	image = imageOf(config, found.Digest.String(), reference)
	image.Name = tag
	return d.save(image)
}

// fetchLayers downloads those that are not here yet into dir, several at once and
// in order, so that the first can be unpacked meanwhile. Opening one waits for it.
func fetchLayers(ctx context.Context, source v1.Image, blobs []v1.Descriptor, layers stack, dir string, bar *progress) (_ []stream, wait func()) {
	streams, queue := make([]stream, len(blobs)), make(chan func(), len(blobs))
	for i, blob := range blobs {
		if layers.found[i] != nil {
			continue
		}
		bar.total += blob.Size
		var file *os.File
		done := make(chan error, 1)
		queue <- func() {
			var err error
			// With no name, it is gone however we end.
			if file, err = os.CreateTemp(dir, ".download"); err == nil {
				err = cmp.Or(os.Remove(file.Name()), fetchLayer(ctx, source, blob, file, bar))
			}
			done <- err
		}
		streams[i] = func() (io.ReadCloser, error) {
			err := <-done
			return file, err
		}
	}
	close(queue)
	var workers sync.WaitGroup
	for range sideBySide {
		workers.Go(func() {
			for fetch := range queue {
				fetch()
			}
		})
	}
	return streams, workers.Wait
}

func fetchLayer(ctx context.Context, source v1.Image, blob v1.Descriptor, file *os.File, bar *progress) error {
	if blob.Size < 0 || blob.Size > maxBytes {
		return fmt.Errorf("it is over %s, which is the limit", text.Bytes(maxBytes))
	}
	layer, err := source.LayerByDigest(blob.Digest)
	if err != nil {
		return err
	}
	for attempt := 1; ctx.Err() == nil; attempt++ {
		n, err := saveBlob(layer, file, bar)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it is cut short")
		}
		if err == nil || isRefusal(err) || store.IsFull(err) {
			return err
		} else if attempt == attempts {
			return fmt.Errorf("after %d attempts: %w", attempts, err)
		}
		bar.takeBack(n)
		_ = patience.Sleep(ctx, firstPause<<(attempt-1)) // the loop looks at ctx
	}
	return context.Cause(ctx)
}

// saveBlob leaves it to the library to check the size and the digest.
func saveBlob(layer v1.Layer, file *os.File, bar *progress) (int64, error) {
	body, err := layer.Compressed()
	if err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := io.Copy(io.NewOffsetWriter(file, 0), bar.watch(body))
	return n, cmp.Or(err, file.Truncate(n))
}

// newTransport gives up on a server that falls silent.
func newTransport() *http.Transport {
	patient := http.DefaultTransport.(*http.Transport).Clone()
	dial := patient.DialContext
	patient.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn}, nil
	}
	return patient
}

type watchedConn struct{ net.Conn }

func (c watchedConn) Read(data []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(maxSilence)) // Read tells of a closed one
	return c.Conn.Read(data)
}

func (c watchedConn) Write(data []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(maxSilence)) // a read is waiting since the last answer
	return c.Conn.Write(data)
}
