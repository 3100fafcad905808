package changes

import (
	"os"
	"testing"

	"sylph-sbx/internal/store"
)

func TestSweepTakesOnlyAbandonedFolders(t *testing.T) {
	dirs := store.Dirs{Data: t.TempDir()}
	run, err := create(dirs, "starting", true, "/srv/project")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []int{1, 0} {
		err := Sweep(dirs)
		if left, _ := os.ReadDir(dirs.Layers().Dir); err != nil || len(left) != want {
			t.Errorf("%d folders are left, want %d: %v", len(left), want, err)
		}
		run.Close()
	}
}

func TestOpensFormat1(t *testing.T) {
	dirs := store.Dirs{Data: t.TempDir()}
	if err := os.CopyFS(dirs.Data, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	if list, _, err := List(dirs, "/srv/project/dir"); err != nil || len(list) != 1 {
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
