package pipeline

import (
	"os"
	"testing"

	"sylph-sbx/internal/store"
)

func TestFleetOfFormat1LastsAsLongAsItsSessions(t *testing.T) {
	dir := t.TempDir()
	run := &Run{Name: "review-k3xq", Dirs: store.Dirs{State: dir, Data: dir}}
	step := string(run.Dirs.Session("review-k3xq-notes"))
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	if err := os.MkdirAll(step, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, kept := range []bool{true, false} {
		prune(run.Dirs)
		if _, err := os.Stat(run.fleet() + "/" + messagesDir + "/notes"); kept != (err == nil) {
			t.Errorf("with its session %t: %v", kept, err)
		}
		_ = os.Remove(step) // gone the second time
	}
}
