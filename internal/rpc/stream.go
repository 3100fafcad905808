package rpc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"
)

// ServeStream answers a message on each line, until the input has ended and
// all of it is answered. Answers keep their order, but none waits for a job
// that another request runs.
func (s *Server) ServeStream(ctx context.Context, in io.Reader, out io.Writer) error {
	var writing sync.Mutex
	respond := func(m message) error {
		defer s.takeTurn(m)()
		answer := s.answer(ctx, m)
		if answer == nil {
			return nil
		}
		writing.Lock()
		defer writing.Unlock()
		_, err := out.Write(answer)
		return err
	}
	var jobs errgroup.Group
	jobs.SetLimit(maxJobs)
	lines := bufio.NewReaderSize(in, maxMessage+len("\r\n"))
	for {
		m, err := readMessage(lines)
		switch {
		case errors.Is(err, io.EOF):
			return jobs.Wait()
		case err == nil && s.runsJob(m):
			jobs.Go(func() error { return respond(m) })
		case err == nil:
			err = respond(m)
		}
		if err != nil {
			return errors.Join(err, jobs.Wait())
		}
	}
}

// readMessage passes over blank lines, and over the rest of one that is too long.
func readMessage(lines *bufio.Reader) (message, error) {
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = lines.ReadSlice('\n')
			}
			return tooLarge(), nil
		}
		if len(bytes.TrimSpace(line)) > 0 {
			return parse(line), nil
		}
		if err != nil {
			return message{}, err
		}
	}
}
