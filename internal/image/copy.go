package image

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"sylph-sbx/internal/text"
)

// copyIn writes what a pick takes from a folder, and returns its sum.
func (t *tree) copyIn(ctx context.Context, c *copying, files *folder, p *pick) (string, error) {
	intoFolder := c.IsFolder || t.isFolder(c.Dest)
	return files.read(ctx, p, func(e entry, content io.Reader) error {
		header := *e.Header
		header.Name = path.Join(c.Dest, e.Name)
		switch {
		case e.Typeflag == tar.TypeLink:
			header.Linkname = path.Join(c.Dest, e.Linkname)
		case e.Name != ".":
		case e.Typeflag == tar.TypeDir:
			if header.Mode = 0o755; t.isFolder(c.Dest) {
				return nil
			}
			if _, err := t.folder(c.Dest); err != nil { // it must not take the place of a file
				return err
			}
		case p.Unpack && files.isArchive(e):
			return t.extract(c, content)
		case intoFolder || e.source.inFolder:
			header.Name = path.Join(c.Dest, path.Base(e.source.name))
		}
		return t.place(c, &header, content)
	})
}

// copyDocuments writes the here-documents.
func (t *tree) copyDocuments(c *copying) error {
	for _, document := range c.Documents {
		header := &tar.Header{Name: c.Dest, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(document.Data)), ModTime: time.Now()}
		if c.IsFolder || t.isFolder(c.Dest) {
			header.Name = path.Join(c.Dest, document.Path)
		}
		if err := t.place(c, header, strings.NewReader(document.Data)); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) isFolder(name string) bool {
	_, err := t.resolve(name + "/")
	return err == nil
}

// place is put, with --chmod. A folder merges with the one there, also through a link such as /bin.
func (t *tree) place(c *copying, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir && t.isFolder(header.Name) {
		dir, _ := t.resolve(header.Name)
		header.Name = strings.TrimPrefix(dir, t.root)
	}
	if err := t.put(header, content); err != nil || c.Chmod == "" || header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir {
		return err
	}
	file, err := t.locate(header.Name)
	if err != nil {
		return err
	}
	mode := c.chmod.Apply(header.FileInfo().Mode())
	if header.Typeflag == tar.TypeDir {
		return os.Chmod(file, usable(mode|fs.ModeDir))
	}
	// The owner must be able to copy it.
	return os.Chmod(file, mode&^(fs.ModeSetuid|fs.ModeSetgid)|0o400)
}

// isArchive goes by the content, as Docker does.
func (f *folder) isArchive(e entry) bool {
	file, err := f.open(e)
	if err != nil {
		return false
	}
	defer file.Close()
	stream, err := decompress(bufio.NewReader(file))
	if err != nil {
		return false
	}
	defer stream.Close()
	_, err = tar.NewReader(stream).Next()
	return err == nil
}

// extract unpacks an archive with the destination as its root, so that no link in it leads elsewhere.
func (t *tree) extract(c *copying, packed io.Reader) (err error) {
	inner := *t
	if inner.root, err = t.folder(c.Dest); err != nil {
		return err
	}
	t.markFresh(inner.root)
	inner.removed = nil
	err = inner.placeArchive(c, packed)
	for _, name := range inner.removed {
		t.removed = append(t.removed, path.Join(inner.root, name)[len(t.root)+1:])
	}
	t.bytes, t.entries = inner.bytes, inner.entries
	return err
}

// placeArchive takes a whiteout for a file like any other.
func (t *tree) placeArchive(c *copying, packed io.Reader) error {
	stream, err := decompress(bufio.NewReaderSize(packed, 256<<10))
	if err != nil {
		return err
	}
	defer stream.Close()
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, io.LimitReader(stream, maxPadding)) // checksums come at the very end
			return err
		}
		if err != nil {
			return err
		}
		name := header.Name
		if path.Clean("/"+name) == "/" {
			continue
		}
		if err := t.place(c, header, archive); err != nil {
			return fmt.Errorf("%q: %w", text.Line(name, 200), err)
		}
	}
}
