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
	OwnSize *int64    `json:"own_bytes,omitempty"` // what no image with another root shares; never stored
	Stored  Stored    `json:"stored,omitzero"`
}

// Stored is what only pulls and builds need of an image. Format 1 has none of it.
type Stored struct {
	Config  BuildConfig  `json:"config"`
	Source  string       `json:"source,omitempty"`       // the reference that it was pulled by, or MadeHere
	Content string       `json:"content"`                // the same only for the same files
	Parts   []ImageLayer `json:"parts,omitempty"`        // what the root's files are hard links into
	Steps   []string     `json:"steps,omitempty"`        // the layers of its build's other stages
	Folders int64        `json:"folder_bytes,omitempty"` // what the root takes beside its parts
}

// MadeHere is the Source of an image that was built or imported.
const MadeHere = "-"

// BuildConfig is what a build takes from its base, beside the environment and the folder.
type BuildConfig struct {
	Shell   []string `json:"shell,omitempty"`
	User    string   `json:"user,omitempty"`
	OnBuild []string `json:"onbuild,omitempty"`
}

// Parts returns what the image's files are shared with. A root that was written whole is its own part.
func (i Image) Parts() []ImageLayer {
	if len(i.Stored.Parts) > 0 || i.Root == "" {
		return i.Stored.Parts
	}
	return []ImageLayer{{ID: filepath.Base(i.Root), Size: i.Size}}
}

// Content names the image's files. The digest of a build does not cover what RUN made.
func (i Image) Content() string { return cmp.Or(i.Stored.Content, i.Digest+filepath.Base(i.Root)) }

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

// MeasureImages is Images, with OwnSize.
func (d Dirs) MeasureImages() ([]Image, error) {
	images, err := d.Images()
	soleRoot := map[string]string{} // of each part, or "" if it has several
	for _, image := range images {
		for _, part := range image.Parts() {
			if root, seen := soleRoot[part.ID]; !seen {
				soleRoot[part.ID] = image.Root
			} else if root != image.Root {
				soleRoot[part.ID] = ""
			}
		}
	}
	for i, image := range images {
		own := image.Stored.Folders
		for _, part := range image.Parts() {
			if soleRoot[part.ID] != "" {
				own += part.Size
			}
		}
		images[i].OwnSize, images[i].Stored = &own, Stored{}
	}
	return images, err
}

// RemoveImage removes a name, and frees what no other image and no job uses.
func (d Dirs) RemoveImage(name string) error {
	image, err := d.Image(name)
	if err != nil {
		return err
	}
	if err := d.rename(image.Name, os.Remove); err != nil {
		return err
	}
	return d.freeImageFiles(retention{mounts: forever})
}

// rename changes the record of a name.
func (d Dirs) rename(name string, change func(record string) error) error {
	turn, err := d.imageTurn()
	if err != nil {
		return err
	}
	defer turn.Close()
	drafts, _ := fs.Glob(os.DirFS(d.imageNames()), ".*") // it is our turn, so their writers were killed
	for _, draft := range drafts {
		_ = os.Remove(filepath.Join(d.imageNames(), draft))
	}
	// A root of format 1 has no mark, and must stay ours once its last name is gone.
	if old, err := d.readImage(d.imageRecord(name)); err == nil {
		_ = os.WriteFile(d.roots().mark(filepath.Base(old.Root)), nil, 0o600)
	}
	return change(d.imageRecord(name))
}

// imageTurn is held briefly, to change a name, to make a folder and lock it, or to choose what to remove.
func (d Dirs) imageTurn() (*os.File, error) {
	if err := os.MkdirAll(d.imageNames(), 0o700); err != nil {
		return nil, err
	}
	return filelock.Wait(context.Background(), d.imageNames(), filelock.Exclusive)
}
