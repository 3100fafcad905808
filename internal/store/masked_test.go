package store

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestMaskedFiles(t *testing.T) {
	files, err := Dirs{State: "testdata"}.MaskedFiles()
	if want := []string{"/srv/project/.env", "/srv/project/api/.env.local"}; err != nil || !slices.Equal(files, want) {
		t.Errorf("format 1 reads as %q, %v", files, err)
	}

	dirs := Dirs{State: t.TempDir()}
	kept, released := filepath.Join(dirs.State, "odd\n\xff"), filepath.Join(dirs.State, "released")
	for _, file := range []string{kept, released} {
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, change := range [][2][]string{{{kept, released, kept + "gone"}}, {{kept}, {released}}} {
		if err := dirs.UpdateMaskedFiles(change[0], change[1]); err != nil {
			t.Fatal(err)
		}
	}
	if files, err := dirs.MaskedFiles(); err != nil || !slices.Equal(files, []string{kept}) {
		t.Errorf("got %q, %v", files, err)
	}
}
