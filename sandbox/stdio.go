package sandbox

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"time"

	"golang.org/x/sys/unix"
)

// drainLimit is more than a pipe or pty holds. It keeps a process that the
// program left behind from making us read for ever.
const drainLimit = 2 << 20

// connect returns the program's descriptors 0 to 2, and puts into theirs those
// that are the caller's to close once it has started.
//
// Through /proc/self/fd a program can open its stdio again, in any mode. So it
// gets a pipe in place of a file that it should only read, or only add to.
func (p *Process) connect(c Command, theirs *fileSet) ([]int, error) {
	stdin := p.input(c.Stdin, theirs)
	stdout := p.output(c.Stdout, theirs)
	stderr := stdout
	if !sameOutput(c.Stdout, c.Stderr) {
		stderr = p.output(c.Stderr, theirs)
	}
	if theirs.err != nil {
		return nil, theirs.err
	}
	return []int{int(stdin.Fd()), int(stdout.Fd()), int(stderr.Fd())}, nil
}

func sameOutput(a, b io.Writer) bool {
	fileA, infoA := describe(a)
	_, infoB := describe(b)
	if fileA != nil && infoB != nil {
		return needsPipe(infoA) && os.SameFile(infoA, infoB)
	}
	return reflect.ValueOf(a).Comparable() && a == b
}

// describe returns stream as a file, if it is one.
func describe(stream any) (*os.File, os.FileInfo) {
	if file, ok := stream.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			return file, info
		}
	}
	return nil, nil
}

func needsPipe(output os.FileInfo) bool {
	return output.Mode().IsRegular() && output.Size() > 0 || output.IsDir()
}

func (p *Process) input(from io.Reader, theirs *fileSet) *os.File {
	file, info := describe(from)
	switch {
	case from == nil:
		return theirs.add(os.Open(os.DevNull))
	case file != nil && info.IsDir():
		return theirs.add(nil, errors.New("stdin is a folder, which would lead out of the sandbox"))
	case file != nil && !info.Mode().IsRegular():
		return file
	}
	r, w, err := os.Pipe()
	if err != nil {
		return theirs.add(nil, err)
	}
	if file != nil {
		p.feedFile(file, r, w)
		return r
	}
	go func() {
		defer w.Close()
		_, _ = io.Copy(w, from) // the program need not read it all
	}()
	p.afterExit = append(p.afterExit, func() { w.Close() })
	return theirs.add(r, nil)
}

// feedFile afterwards moves the file's offset by what the program took, as its
// own reads would have. A shell's `while read` loop depends on that.
func (p *Process) feedFile(file, r, w *os.File) {
	start, _ := file.Seek(0, io.SeekCurrent)
	fed := make(chan int64)
	go func() {
		n, err := io.Copy(w, io.NewSectionReader(file, start, math.MaxInt64-start))
		if failure, ok := errors.AsType[*os.PathError](err); ok && failure.Op == "read" {
			p.lose("input", err)
		}
		w.Close()
		fed <- n
	}()
	p.afterExit = append(p.afterExit, func() {
		defer r.Close()
		w.Close()
		taken := <-fed
		unread, _ := unix.IoctlGetInt(int(r.Fd()), unix.TIOCINQ)
		_, _ = file.Seek(start+taken-int64(unread), io.SeekStart)
	})
}

func (p *Process) output(to io.Writer, theirs *fileSet) *os.File {
	if to == nil {
		return theirs.add(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	}
	if file, info := describe(to); file != nil && !needsPipe(info) {
		return file
	}
	r, w, err := os.Pipe()
	if err == nil {
		p.pump(to, r)
	}
	return theirs.add(w, err)
}

// pump copies a pipe or pty until the program has ended and all that it wrote
// has been passed on. Then it closes it.
func (p *Process) pump(to io.Writer, from *os.File) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		to := watchedWriter{to, p}
		// The wrapper keeps io.Copy to plain reads, whose deadline error we can tell.
		_, err := io.Copy(to, struct{ io.Reader }{from})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_, _ = io.CopyN(to, available{from}, drainLimit)
		}
		from.Close()
	}()
	p.afterExit = append(p.afterExit, func() {
		_ = from.SetReadDeadline(time.Now())
		<-done
	})
}

// watchedWriter keeps the error of a write that the program believes has worked.
type watchedWriter struct {
	to      io.Writer
	process *Process
}

func (w watchedWriter) Write(data []byte) (int, error) {
	n, err := w.to.Write(data)
	if err != nil {
		w.process.lose("output", err)
	}
	return n, err
}

func (p *Process) lose(stream string, err error) {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err // its path is only "/dev/stdout"
	}
	err = fmt.Errorf("its %s was cut off: %w", stream, err)
	p.lost.CompareAndSwap(nil, &err)
}

// Lost returns, after Wait, why a part of the program's input or output could not
// be passed on. The program saw only a pipe, so its status does not tell of that.
func (p *Process) Lost() error {
	if err := p.lost.Load(); err != nil {
		return *err
	}
	return nil
}

// available reads what a file holds now, and does not wait for more.
type available struct{ file *os.File }

func (a available) Read(buffer []byte) (n int, err error) {
	raw, err := a.file.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { n, err = unix.Read(int(fd), buffer) })
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, err
}
