package gateway

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const (
	tunnelBuffer = 16 << 10
	// The kernel moves a bulk transfer through a pipe of 1 MiB. Past 64 of
	// those it shrinks every new pipe of this user, in any program: so only a
	// few tunnels splice at once, each for a turn.
	maxSplices = 4
	spliceTurn = time.Second
)

// tunnel copies both ways until both have ended, either fails, or nothing has
// moved for the idle limit. It closes both connections.
func (g *Gateway) tunnel(a, b net.Conn) {
	closeBoth := func() { a.Close(); b.Close() }
	defer closeBoth()
	idle := time.AfterFunc(g.idleLimit, closeBoth)
	defer idle.Stop()
	pass := func(dst, src net.Conn) {
		if err := g.pump(dst, src, idle); errors.Is(err, io.EOF) {
			closeWrite(dst)
		} else {
			closeBoth()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pass(a, b) })
	pass(b, a)
	back.Wait()
}

// pump copies until an error, which is io.EOF at the end of src.
func (g *Gateway) pump(dst, src net.Conn, idle *time.Timer) error {
	buffer := make([]byte, tunnelBuffer)
	for {
		n, err := src.Read(buffer)
		idle.Reset(g.idleLimit)
		if _, err := dst.Write(buffer[:n]); err != nil {
			return err
		}
		if err == nil && n == len(buffer) && g.splices.TryAcquire(1) {
			err = splice(dst, src)
			g.splices.Release(1)
		}
		if err != nil {
			return err
		}
	}
}

func splice(dst, src net.Conn) error {
	if err := src.SetReadDeadline(time.Now().Add(spliceTurn)); err != nil {
		return err
	}
	if _, err := io.Copy(dst, src); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return src.SetReadDeadline(time.Time{})
}

// closeWrite passes an end of file on, and leaves the other direction open.
func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		conn.Close()
	}
}
