package sandbox

import (
	"errors"
	"io"
	"os"
	"syscall"

	"sylph-sbx/internal/pid1"
)

// MaxPipes is how many a Command may have.
const MaxPipes = pid1.MaxFiles - 3

// A Pipe is a descriptor of a program, above 2. The sandbox closes its File.
type Pipe struct {
	Number int
	File   *os.File
	Way    Way
}

// Way says where data may flow. A program can open a descriptor again in any
// mode, so for one way only it gets a new pipe that we copy to or from.
type Way string

// The ways.
const (
	Inward   Way = "inward"
	Outward  Way = "outward"
	BothWays Way = "both ways"
)

// end returns the program's end of a pipe.
func (p *Process) end(pipe Pipe, theirs *fileSet) *os.File {
	if pipe.Way == BothWays {
		return theirs.add(pipe.File, nil)
	}
	r, w, err := os.Pipe()
	switch {
	case err != nil:
		return theirs.add(nil, err)
	case pipe.Way == Outward:
		p.pump(untilBroken{pipe.File, r}, r)
		p.afterExit = append(p.afterExit, func() { pipe.File.Close() })
		return theirs.add(w, nil)
	}
	go func() {
		defer pipe.File.Close()
		defer w.Close()
		_, _ = io.Copy(w, pipe.File) // the program need not read it all
	}()
	return theirs.add(r, nil)
}

// untilBroken passes a reader's leaving on to the program, for which it is no loss.
type untilBroken struct{ to, from *os.File }

func (u untilBroken) Write(data []byte) (int, error) {
	n, err := u.to.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		return len(data), u.from.Close()
	}
	return n, err
}
