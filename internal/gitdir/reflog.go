package gitdir

import (
	"bufio"
	"bytes"
	"io"
	"io/fs"
	"path/filepath"

	"sylph-sbx/internal/untrusted"
)

// maxReflog is some 100,000 entries.
const maxReflog = 16 << 20

// Reflogs returns the logs of the project's own checkout in which a line with a URL is dirty,
// as by a git pull. HEAD's log has each such line too, so only that is read as a rule.
func (p *Project) Reflogs(dirty func(line string) bool) (logs []Config) {
	add := func(path string, _ fs.DirEntry, _ error) error {
		if hasDirtyURL(path, dirty) {
			content, _ := untrusted.Head(untrusted.NoLinks, path, maxReflog)
			logs = append(logs, Config{path, string(content)})
		}
		return nil
	}
	if p.own == nil {
		return nil
	}
	for _, top := range []string{p.own.dir + "/logs/HEAD", p.own.common + "/logs/refs"} {
		if _ = filepath.WalkDir(top, add); logs == nil { // add returns no error
			break
		}
	}
	return logs
}

// hasDirtyURL streams, since every start reads a log that may have megabytes.
func hasDirtyURL(path string, dirty func(line string) bool) bool {
	file, err := untrusted.Open(untrusted.NoLinks, path)
	if err != nil {
		return false
	}
	defer file.Close()
	lines := bufio.NewScanner(io.LimitReader(file, maxReflog))
	lines.Buffer(make([]byte, 32<<10), maxReflog)
	for lines.Scan() {
		if bytes.Contains(lines.Bytes(), []byte("://")) && dirty(lines.Text()) {
			return true
		}
	}
	return false
}
