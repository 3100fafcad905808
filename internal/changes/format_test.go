package changes

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"sylph-sbx/internal/store"
)

func TestOpensAKilledCopyOfFormat1(t *testing.T) {
	dirs := store.Dirs{Data: t.TempDir()}
	if err := os.CopyFS(dirs.Data, os.DirFS("testdata/killed-1")); err != nil {
		t.Fatal(err)
	}
	// A file counts as deleted only while the project has it.
	file, project := dirs.Data+"/layers/try/run.json", t.TempDir()
	stored, err := os.ReadFile(file)
	stored = bytes.ReplaceAll(stored, []byte("/srv/project"), []byte(project))
	if err := errors.Join(err, os.WriteFile(file, stored, 0o600), os.WriteFile(project+"/old", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	run, err := Open(dirs, "try")
	if err != nil {
		t.Fatal(err)
	}
	defer run.Close()
	if got, want := summarize(run.Entries).String(), "1 added, 1 deleted (new, old)"; got != want {
		t.Errorf("the run has %s, want %s", got, want)
	}
}
