package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// Pull fetches an image from a registry and saves it as tag, or else by its reference.
func Pull(ctx context.Context, dirs store.Dirs, reference, tag string) (store.Image, error) {
	tag, err := store.ImageName(cmp.Or(tag, reference))
	if err != nil {
		return store.Image{}, err
	}
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return store.Image{}, fmt.Errorf("%q is no image reference; write [REGISTRY/]NAME[:TAG][@sha256:DIGEST], "+
			"with NAME in lower case", text.Line(reference, 80))
	}
	image, err := pull(ctx, dirs, parsed, tag)
	if err == nil {
		return image, nil
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode < http.StatusInternalServerError {
		err = text.Hint(err, "check the name and the tag; for a private image, docker login or podman login to %s first",
			parsed.Context().RegistryStr())
	}
	return image, fmt.Errorf("cannot pull %s: %w", reference, err)
}

func pull(ctx context.Context, dirs store.Dirs, reference name.Reference, tag string) (store.Image, error) {
	found, err := remote.Get(reference, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		return store.Image{}, err
	}
	if image, ok, err := reuse(dirs, tag, found.Digest.String()); ok || err != nil {
		return image, err
	}
	source, err := found.Image()
	if err != nil {
		return store.Image{}, err
	}
	config, err := source.ConfigFile()
	if err != nil {
		return store.Image{}, err
	}
	manifest, err := source.Manifest()
	if err != nil {
		return store.Image{}, err
	}
	bar := newProgress(tag)
	defer bar.end()
	var layers []layer
	for _, descriptor := range manifest.Layers {
		bar.total += descriptor.Size
		layers = append(layers, func() (io.ReadCloser, error) {
			blob, err := source.LayerByDigest(descriptor.Digest)
			if err != nil {
				return nil, err
			}
			body, err := blob.Compressed()
			return bar.watch(body), err
		})
	}
	return create(dirs, tag, func(t *tree) (store.Image, error) {
		image, err := t.addLayers(ctx, config, layers)
		image.Digest = found.Digest.String()
		return image, err
	})
}
