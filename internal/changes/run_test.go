package changes

import (
	"os"
	"testing"

	"sylph-sbx/internal/store"
)

func TestOpensFormat1(t *testing.T) {
	dirs := store.Dirs{Data: t.TempDir()}
	if err := os.CopyFS(dirs.Data, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	if list, err := List(dirs, "/srv/project/dir"); err != nil || len(list) != 1 {
		t.Errorf("List = %v, %v", list, err)
	}
	run, err := Open(dirs, "try")
	if err != nil {
		t.Fatal(err)
	}
	defer run.Close()
	if got, want := summarize(run.Entries).String(), `1 added, 1 deleted (dir, "odd\xff")`; got != want {
		t.Errorf("the run has %s, want %s", got, want)
	}
}
