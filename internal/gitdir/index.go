package gitdir

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
)

// The index format is described in gitformat-index(5).
const (
	statSize      = 40 // ten 32-bit fields
	modeOffset    = 24
	modeGitlink   = 0o160000
	flagAssumed   = 0x8000
	flagExtended  = 0x4000
	flagSkipped   = 0x4000 // among the extended flags
	maxEntryBytes = 64 << 10
)

var errIndexFormat = errors.New("not a git index of version 2 to 4")

// indexEntry is valid until the next one is read.
type indexEntry struct {
	name, hash, flags []byte
	mode              uint32
	passedOver        bool // as assume-unchanged or skip-worktree
}

// scanIndex calls visit for the entries of r's index, in order of name, until
// it returns false.
func (r *repo) scanIndex(visit func(indexEntry) bool) error {
	files, err := os.ReadDir(r.dir)
	if err != nil {
		return err
	}
	// The index itself tells only after its last entry that it is split.
	if slices.ContainsFunc(files, func(file fs.DirEntry) bool { return strings.HasPrefix(file.Name(), "sharedindex.") }) {
		return r.scanSplit(visit)
	}
	return r.readIndex("index", func(in *bufio.Reader) error { return scanEntries(in, r.hash().Size(), visit) })
}

func (r *repo) readIndex(name string, read func(*bufio.Reader) error) error {
	file, err := untrusted.Open(os.OpenFile, filepath.Join(r.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := read(bufio.NewReaderSize(file, maxEntryBytes)); err != nil {
		return fmt.Errorf("%s: %w", text.Path(file.Name()), err)
	}
	return nil
}

// IndexDigest sums up what an index file stages, whatever it has cached about the
// tree. It is empty if the file cannot be read.
func (p *Project) IndexDigest(path string) string {
	if p.own == nil {
		return ""
	}
	file, err := untrusted.Open(os.OpenFile, path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	err = scanEntries(file, p.own.hash().Size(), func(entry indexEntry) bool {
		fmt.Fprintf(sum, "%o %s%s%s\x00", entry.mode, entry.hash, entry.flags, entry.name)
		return true
	})
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// scanEntries stands in for go-git's decoder, which is too slow for the start
// of a run, cannot stop early and does not read SHA-256 repositories.
func scanEntries(index io.Reader, hashSize int, visit func(indexEntry) bool) error {
	in := bufio.NewReaderSize(index, maxEntryBytes)
	var header struct {
		Magic          [4]byte
		Version, Count uint32
	}
	err := binary.Read(in, binary.BigEndian, &header)
	if err != nil || string(header.Magic[:]) != "DIRC" || header.Version < 2 || header.Version > 4 {
		return errIndexFormat
	}
	fixed, extended := make([]byte, statSize+hashSize+2), make([]byte, 2)
	entry := indexEntry{hash: fixed[statSize : statSize+hashSize], flags: fixed[statSize+hashSize:]}
	for range header.Count {
		if _, err := io.ReadFull(in, fixed); err != nil {
			return errIndexFormat
		}
		entry.mode = binary.BigEndian.Uint32(fixed[modeOffset:])
		size, flags := len(fixed), binary.BigEndian.Uint16(entry.flags)
		entry.passedOver = flags&flagAssumed != 0
		if flags&flagExtended != 0 {
			if _, err := io.ReadFull(in, extended); err != nil {
				return errIndexFormat
			}
			size += len(extended)
			entry.passedOver = entry.passedOver || binary.BigEndian.Uint16(extended)&flagSkipped != 0
		}
		if header.Version == 4 {
			entry.name, err = readCompressedName(in, entry.name)
		} else {
			entry.name, err = readPaddedName(in, entry.name, size)
		}
		if err != nil || len(entry.name) > maxEntryBytes {
			return errIndexFormat
		}
		if !visit(entry) {
			break
		}
	}
	return nil
}

// readPaddedName reads a name that NULs fill up to a multiple of eight bytes.
func readPaddedName(in *bufio.Reader, buffer []byte, entrySize int) ([]byte, error) {
	name, err := appendName(in, buffer[:0])
	if err == nil {
		_, err = in.Discard(7 - (entrySize+len(name))%8)
	}
	return name, err
}

// readCompressedName reads how many bytes to drop from the previous name, and
// what follows the rest.
func readCompressedName(in *bufio.Reader, previous []byte) ([]byte, error) {
	for drop := 0; drop <= len(previous); drop = (drop + 1) << 7 {
		digit, err := in.ReadByte()
		if err != nil {
			return nil, err
		}
		drop |= int(digit & 0x7f)
		if digit&0x80 == 0 && drop <= len(previous) {
			return appendName(in, previous[:len(previous)-drop])
		}
	}
	return nil, errIndexFormat
}

func appendName(in *bufio.Reader, prefix []byte) ([]byte, error) {
	rest, err := in.ReadSlice(0)
	return append(prefix, bytes.TrimSuffix(rest, []byte{0})...), err
}
