package text

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile reads a text file that a person saved, and returns it as UTF-8 with
// \n line ends and no byte order mark. A file over limit bytes is refused.
// Errors name the file.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file, limit)
}

// Read is ReadFile for a file that is open.
func Read(file *os.File, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %s", Path(file.Name()), Bytes(limit))
	}
	return Normalize(data), nil
}

// Normalize does to data what ReadFile does to a file's contents.
func Normalize(data []byte) []byte {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode
	lineEnd := "\r\n"
	if !bytes.Contains(data, []byte("\n")) {
		lineEnd = "\r"
	}
	return bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
}
