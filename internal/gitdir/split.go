package gitdir

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
)

// maxSplitEntries bounds what is held in memory. Git writes a new shared index
// long before the other part has that many.
const maxSplitEntries = 1 << 21

// scanSplit is scanIndex for an index that may be split: most entries are then in
// a shared file, and the index lists which of those are deleted or replaced.
func (r *repo) scanSplit(visit func(indexEntry) bool) error {
	var own []indexEntry
	var link []byte
	size := r.hash().Size()
	err := r.readIndex("index", func(in *bufio.Reader) error {
		err := scanEntries(in, size, func(e indexEntry) bool {
			own = append(own, indexEntry{bytes.Clone(e.name), bytes.Clone(e.hash), bytes.Clone(e.flags), e.mode, e.passedOver})
			return len(own) < maxSplitEntries
		})
		if err != nil || len(own) == maxSplitEntries {
			return errIndexFormat
		}
		link = readExtension(in, "link")
		return nil
	})
	if err != nil {
		return err
	}
	// The entries that replace shared ones come first, and have no name.
	named := slices.IndexFunc(own, func(e indexEntry) bool { return len(e.name) > 0 })
	if named < 0 {
		named = len(own)
	}
	replacements, added, more := own[:named], own[named:], true
	visitAdded := func(upTo []byte) {
		for ; more && len(added) > 0 && (upTo == nil || bytes.Compare(added[0].name, upTo) <= 0); added = added[1:] {
			more = visit(added[0])
		}
	}
	if len(link) >= size && !bytes.Equal(link[:size], make([]byte, size)) {
		deleted, rest := cutBitmap(link[size:])
		replaced, _ := cutBitmap(rest)
		err = r.readIndex("sharedindex."+hex.EncodeToString(link[:size]), func(in *bufio.Reader) error {
			return scanEntries(in, size, func(e indexEntry) bool {
				if replaced.next() && len(replacements) > 0 {
					replacements[0].name = e.name
					e, replacements = replacements[0], replacements[1:]
				}
				if visitAdded(e.name); !deleted.next() && more {
					more = visit(e)
				}
				return more
			})
		})
	}
	visitAdded(nil)
	return err
}

// readExtension returns the content of one that follows the entries, or nil.
func readExtension(in *bufio.Reader, name string) []byte {
	var header struct {
		Name [4]byte
		Size uint32
	}
	for binary.Read(in, binary.BigEndian, &header) == nil {
		if string(header.Name[:]) == name {
			content, _ := io.ReadAll(io.LimitReader(in, min(int64(header.Size), maxFileSize)))
			return content
		}
		_, _ = in.Discard(int(header.Size)) // the next read fails too
	}
	return nil
}

// A bitmap reads git's EWAH format bit by bit. Its 64-bit words are markers,
// which each stand for a run of equal words and count the literal ones that follow.
type bitmap struct {
	words         []byte
	run, literals uint64 // words that are left of the last marker
	fill, word    uint64
	bits          int // that are left in word
}

func cutBitmap(data []byte) (b *bitmap, rest []byte) {
	const head, tail = 8, 4 // the counts of bits and words; the place of the last marker
	if len(data) < head {
		return &bitmap{}, nil
	}
	end := head + 8*int(binary.BigEndian.Uint32(data[4:]))
	if len(data) < end+tail {
		return &bitmap{}, nil
	}
	return &bitmap{words: data[head:end]}, data[end+tail:]
}

func (b *bitmap) next() bool {
	for b.bits == 0 {
		if b.run > 0 {
			b.run, b.word, b.bits = b.run-1, b.fill, 64
			break
		}
		if len(b.words) == 0 {
			return false
		}
		word := binary.BigEndian.Uint64(b.words)
		if b.words = b.words[8:]; b.literals > 0 {
			b.literals, b.word, b.bits = b.literals-1, word, 64
		} else {
			b.fill, b.run, b.literals = -(word & 1), word>>1&(1<<32-1), word>>33
		}
	}
	set := b.word&1 == 1
	b.word, b.bits = b.word>>1, b.bits-1
	return set
}
