package image

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"sylph-sbx/internal/text"
)

const barWidth = 24

// progress draws a bar on stderr, if that is a terminal.
type progress struct {
	label   string
	total   int64
	visible bool

	mu    sync.Mutex // layers come side by side
	done  int64
	drawn time.Time
}

func newProgress(label string) *progress {
	return &progress{label: text.Line(label, 28), visible: term.IsTerminal(int(os.Stderr.Fd()))}
}

// watch counts what is read from body.
func (p *progress) watch(body io.ReadCloser) io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(body, p), body}
}

func (p *progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done += int64(len(data)); p.visible && p.total > 0 && time.Since(p.drawn) > 100*time.Millisecond {
		p.drawn = time.Now()
		bar := strings.Repeat("=", int(barWidth*min(p.done, p.total)/p.total))
		fmt.Fprintf(os.Stderr, "\r%s [%-*s] %s of %s\x1b[K", p.label, barWidth, bar, text.Bytes(p.done), text.Bytes(p.total))
	}
	return len(data), nil
}

// takeBack uncounts the bytes of a download that starts again.
func (p *progress) takeBack(n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done -= n
}

func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.visible = false; !p.drawn.IsZero() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
