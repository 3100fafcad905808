package control

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
)

func TestRequestWaitsForTheSupervisorInADeepFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 50))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	assert.Must(Listen(dir)).Close() // what an earlier supervisor left
	if _, err := Call(dir, Request{Op: Stop}); err == nil {
		t.Fatal("a dead socket took a request")
	}
	socket := assert.Must(Listen(dir))
	if _, err := Call(dir, Request{Text: strings.Repeat("x", maxMessage)}); err == nil {
		t.Error("a request over the limit was sent")
	}
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	conn := assert.Must(Call(dir, Request{Op: Run, Text: "hello"}, to))
	defer conn.Close()
	to.Close()

	defer assert.Must(Serve(socket, func(conn Conn, request Request, files []*os.File) {
		assert.Must(files[0].WriteString(request.Text))
		conn.AwaitHangup()
		_ = conn.Reply(Reply{ExitCode: 7})
	})).Close()
	conn.HangUp()
	reply, _, err := conn.Await()
	if written := string(assert.Must(io.ReadAll(from))); err != nil || reply.ExitCode != 7 || written != "hello" {
		t.Errorf("got %+v, %v and %q", reply, err, written)
	}
}
