package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/text"
)

const (
	maxImageName = 180 // escaped, it must fit in the name of a file
	// ImagePath is the PATH of an image that sets none.
	ImagePath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Image is a name for a root file system. Several may share one Root, which
// never changes once it has a name.
type Image struct {
	Name    string    `json:"name"`
	Digest  string    `json:"digest"`
	Root    string    `json:"root"` // on disk only its last element, so that data-dir can move
	Env     []string  `json:"env"`
	WorkDir string    `json:"workdir"` // for builds on this image
	Size    int64     `json:"size_bytes"`
	Created time.Time `json:"created"`
}

// Getenv returns a variable of the image's environment.
func (i Image) Getenv(name string) string {
	for _, entry := range slices.Backward(i.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	if name == "PATH" {
		return ImagePath
	}
	return ""
}

// ImageName checks a name and returns its one spelling: debian, for
// docker.io/library/debian:latest.
func ImageName(name string) (string, error) {
	odd := func(r rune) bool { return text.NotInName(r) && !strings.ContainsRune("/:@", r) }
	short := strings.TrimSuffix(name, ":latest")
	if rest, ok := strings.CutPrefix(short, "docker.io/"); ok {
		short = strings.TrimPrefix(rest, "library/")
	}
	if short == "" || len(short) > maxImageName || strings.ContainsAny(short[:1], "._-/:@") || strings.ContainsFunc(short, odd) {
		return "", fmt.Errorf("%q is not an image's name; use up to %d letters, digits and . _ - / : @, as in ci:1.2",
			text.Line(name, 60), maxImageName)
	}
	return short, nil
}

func (d Dirs) imageNames() string { return filepath.Join(d.Data, "images", "names") }
func (d Dirs) roots() Area {
	return Area{Dir: filepath.Join(d.Data, "images", "roots"), beside: ".mark"}
}

func (d Dirs) imageRecord(name string) string {
	return filepath.Join(d.imageNames(), url.QueryEscape(name))
}

func (d Dirs) readImage(file string) (Image, error) {
	var image Image
	record, err := os.ReadFile(file)
	if err != nil {
		return image, err
	}
	if err := json.Unmarshal(record, &image); err != nil || CheckName(image.Root) != nil {
		return image, fmt.Errorf("%s is damaged; remove that file, and fetch the image again", text.Path(file))
	}
	image.Root = d.roots().Path(image.Root)
	return image, nil
}

// Image finds an image by its name or, for NAME@DIGEST, by its digest. If there
// is none, the error is a *NoImageError.
func (d Dirs) Image(name string) (Image, error) {
	name, err := ImageName(name)
	if err != nil {
		return Image{}, err
	}
	image, err := d.readImage(d.imageRecord(name))
	if !errors.Is(err, fs.ErrNotExist) {
		return image, err
	}
	images, err := d.Images()
	if err != nil {
		return Image{}, err
	}
	missing := &NoImageError{name: name}
	for _, image := range images {
		if strings.HasSuffix(name, "@"+image.Digest) {
			return image, nil
		}
		missing.known = append(missing.known, image.Name)
	}
	return Image{}, missing
}

// NoImageError says that no image has a name.
type NoImageError struct {
	name  string
	known []string
}

func (e *NoImageError) Error() string {
	return fmt.Sprintf("no image is called %q%s", e.name, text.Suggest(e.name, e.known))
}

// Images lists the images, sorted by name.
func (d Dirs) Images() ([]Image, error) {
	entries, err := os.ReadDir(d.imageNames())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	images := []Image{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // a record on its way in
			continue
		}
		image, err := d.readImage(filepath.Join(d.imageNames(), entry.Name()))
		if err == nil {
			images = append(images, image)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	slices.SortFunc(images, func(a, b Image) int { return cmp.Compare(a.Name, b.Name) })
	return images, nil
}

// changeImages runs change alone, then removes the roots that have no name and
// no user. A job, a pull or a build holds a flock on the root that it uses.
func (d Dirs) changeImages(change func() error) error {
	if err := os.MkdirAll(d.imageNames(), 0o700); err != nil {
		return err
	}
	turn, err := filelock.Wait(context.Background(), d.imageNames(), filelock.Exclusive)
	if err != nil {
		return err
	}
	defer turn.Close()
	images, _ := d.Images()
	for _, image := range images { // a root stays ours once its last name is gone
		_ = os.WriteFile(d.roots().mark(filepath.Base(image.Root)), nil, 0o600)
	}
	if err := change(); err != nil {
		return err
	}
	if images, err = d.Images(); err != nil {
		return err
	}
	roots, err := d.roots().Names()
	for _, name := range roots {
		if slices.ContainsFunc(images, func(image Image) bool { return filepath.Base(image.Root) == name }) {
			continue
		}
		if use, busy := filelock.Try(d.roots().Path(name), filelock.Exclusive, 0); busy == nil {
			err = errors.Join(err, d.roots().Remove(name), use.Close())
		}
	}
	return errors.Join(err, d.roots().Sweep())
}

// A Draft is an empty root that is kept only if an image is saved with it.
type Draft struct {
	Root string
	dirs Dirs
	use  *os.File
}

// NewDraft makes a Draft. One that a killed process left is removed here.
func (d Dirs) NewDraft() (*Draft, error) {
	draft := &Draft{dirs: d}
	err := d.changeImages(func() (err error) {
		name := NewName("root")
		if err := d.roots().Make(name); err != nil {
			return err
		}
		draft.Root = d.roots().Path(name)
		draft.use, err = filelock.Wait(context.Background(), draft.Root, filelock.Shared)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make room for an image: %w", err)
	}
	return draft, nil
}

// Close removes the draft, unless it was saved.
func (d *Draft) Close() error { return d.dirs.changeImages(d.use.Close) }

// SaveImage gives image.Root its name, in place of any image of that name.
func (d Dirs) SaveImage(image Image) error {
	root := image.Root
	image.Root, image.Env = filepath.Base(root), append([]string{}, image.Env...)
	record, err := json.Marshal(image)
	if err != nil {
		return err
	}
	return d.changeImages(func() error {
		if _, err := os.Stat(root); err != nil {
			return fmt.Errorf("the image was removed meanwhile: %w", err)
		}
		return renameio.WriteFile(d.imageRecord(image.Name), record, 0o600, renameio.WithTempDir(d.imageNames()))
	})
}

// RemoveImage removes a name. Its files go once no name and no job uses them.
func (d Dirs) RemoveImage(name string) error {
	image, err := d.Image(name)
	if err != nil {
		return err
	}
	return d.changeImages(func() error { return os.Remove(d.imageRecord(image.Name)) })
}
