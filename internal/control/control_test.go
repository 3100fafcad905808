package control

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRequestWaitsForTheSupervisorInADeepFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 50))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	must(Listen(dir)).Close() // what an earlier supervisor left
	if _, err := Call(dir, Request{Op: Stop}); err == nil {
		t.Fatal("a dead socket took a request")
	}
	socket := must(Listen(dir))
	if _, err := Call(dir, Request{Text: strings.Repeat("x", maxMessage)}); err == nil {
		t.Error("a request over the limit was sent")
	}
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	conn := must(Call(dir, Request{Op: Run, Text: "hello"}, to))
	defer conn.Close()
	to.Close()

	defer must(Serve(socket, func(conn Conn, request Request, files []*os.File) {
		must(files[0].WriteString(request.Text))
		conn.AwaitHangup()
		_ = conn.Reply(Reply{ExitCode: 7})
	})).Close()
	conn.HangUp()
	reply, _, err := conn.Await()
	if written := string(must(io.ReadAll(from))); err != nil || reply.ExitCode != 7 || written != "hello" {
		t.Errorf("got %+v, %v and %q", reply, err, written)
	}
}
