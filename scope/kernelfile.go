package scope

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// readAt reads a file of /proc or cgroupfs in a third of the system calls that
// package os spends. Most of these files fill each read, so a short one is
// the last; smaps and children come in whole entries.
func readAt(dir int, path string) ([]byte, error) {
	fd, err := unix.Openat(dir, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var text []byte
	for more := true; more; {
		text = slices.Grow(text, 2048)
		n, err := unix.Read(fd, text[len(text):cap(text)])
		if err != nil {
			return nil, err
		}
		text = text[:len(text)+n]
		more = len(text) == cap(text) || n > 0 && (strings.HasSuffix(path, "/smaps") || strings.HasSuffix(path, "/children"))
	}
	return text, nil
}

// word returns the first word after key on the line that starts with key.
func word(text []byte, key string) []byte {
	for line := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(line, []byte(key)); ok {
			first, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
			return first
		}
	}
	return nil
}

func field(text []byte, key string) int64 { return number(word(text, key)) }

// number is 0 for what is no number, such as "max" or an absent value.
func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}
