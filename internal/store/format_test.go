package store

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestVolumesOfFormat1(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_STATE_HOME", home)
	used := time.Unix(1_700_000_000, 0)
	if err := os.CopyFS(home+"/sylph-sbx", os.DirFS("testdata/volumes-1")); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(home+"/sylph-sbx/volumes/.cargo.lock", used, used); err != nil {
		t.Fatal(err)
	}
	dirs, err := Open("")
	if err != nil {
		t.Fatal(err)
	}
	volumes, err := dirs.Volumes()
	if err != nil || len(volumes) != 1 || volumes[0].Name != "cargo" || !volumes[0].LastUsed.Equal(used) {
		t.Errorf("Volumes = %+v, %v", volumes, err)
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dirs, err := Open("")
	if err == nil {
		err = os.WriteFile(dirs.State+"/format", []byte("2\n"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(""); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("Open of format 2: %v", err)
	}
}
