package cache

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/store"
	"sylph-sbx/tests/assert"
)

func take(t *testing.T, dirs store.Dirs, c Cache) (*Lease, string) {
	t.Helper()
	lease, err := Take(dirs, "/project", []Cache{c}, Mounts(dirs, "/project", []Cache{c}, func(string) bool { return false }))
	assert.NoError(t, err)
	t.Cleanup(func() { lease.Close() })
	return lease, lease.Mounts[0].Source
}

func TestRunsInTurnShareAFolderAndRunsAtOnceDoNot(t *testing.T) {
	dirs, c := store.Dirs{Data: t.TempDir()}, Cache{Name: "pip", Dest: "/cache"}
	lease, first := take(t, dirs, c)
	if _, second := take(t, dirs, c); second == first {
		t.Errorf("two jobs have %s", first)
	}
	// Bubblewrap keeps its copy of the lock a little after the supervisor has gone.
	kept, err := unix.Dup(int(lease.Lock.Fd()))
	assert.NoError(t, err)
	lease.Close()
	released := make(chan struct{})
	time.AfterFunc(20*time.Millisecond, func() {
		close(released)
		unix.Close(kept)
	})
	if _, next := take(t, dirs, c); next != first {
		t.Errorf("the next run has %s, not %s", next, first)
	}
	select {
	case <-released:
	default:
		t.Error("the folder was given out while it was mounted")
	}
}

func TestACacheStaysWarmWhenItBecomesAnOverlay(t *testing.T) {
	dirs, c := store.Dirs{Data: t.TempDir()}, Cache{Name: "pip", Host: t.TempDir(), Dest: "/cache"}
	lease, plain := take(t, dirs, c)
	assert.NoError(t, os.WriteFile(plain+"/wheel", nil, 0o644))
	lease.Close()
	lease, err := Take(dirs, "/project", []Cache{c}, Mounts(dirs, "/project", []Cache{c}, func(string) bool { return true }))
	assert.NoError(t, err)
	defer lease.Close()
	if upper := lease.Mounts[0].Upper; !host.Exists(upper + "/wheel") {
		t.Errorf("%q lacks what the first run downloaded", upper)
	}
}

func TestOnlyAnIdleSlotIsRemoved(t *testing.T) {
	dirs := store.Dirs{Data: t.TempDir()}
	lease, folder := take(t, dirs, Cache{Name: "pip", Dest: "/cache"})
	slots, err := Slots(dirs)
	assert.NoError(t, err)
	if len(slots) != 1 || !slots[0].InUse || slots[0].Remove() == nil || !host.Exists(folder) {
		t.Fatalf("a slot in use is not kept: %+v", slots)
	}
	lease.Close()
	assert.NoError(t, slots[0].Remove())
	if slots, _ := Slots(dirs); len(slots) != 0 {
		t.Errorf("%+v is left", slots)
	}
}

func TestFormat1(t *testing.T) {
	dirs := store.Dirs{Data: t.TempDir()}
	assert.NoError(t, os.CopyFS(dirs.Data, os.DirFS("testdata/format1")))
	slots, err := Slots(dirs)
	if err != nil || len(slots) != 1 || slots[0].Project != "/home/me/app" || slots[0].InUse || slots[0].LastUsed.IsZero() {
		t.Errorf("got %+v, %v", slots, err)
	}
}

func TestSeedingStaysInsideBothCaches(t *testing.T) {
	root := t.TempDir()
	const wanted = "cache/download/example.org/!big/@v/v1.0.0.mod"
	assert.NoError(t, os.CopyFS(root, fstest.MapFS{
		"host/" + wanted: {}, "host/cache/download/other/@v/v1.0.0.mod": {}, "outside/@v/v1.mod": {}, "elsewhere/keep": {},
		"go.sum": {Data: []byte("example.org/Big v1.0.0/go.mod h1:x\r\n../../../outside v1/go.mod h1:x\nlink v1/go.mod h1:x\n")},
	}))
	assert.NoError(t, os.Symlink(root+"/outside", root+"/host/cache/download/link"))
	assert.NoError(t, unix.Mkfifo(root+"/pipe", 0o600))
	dirs := store.Dirs{Data: root + "/data"}
	c := Cache{Name: "go-modules", Host: root + "/host", Dest: "/mod", Lockfiles: []string{root + "/pipe", root + "/go.sum"}}
	lease, folder := take(t, dirs, c)
	if got := filesBelow(dirs.Data, ".mod"); !slices.Equal(got, []string{folder + "/" + wanted}) {
		t.Errorf("copied %q", got)
	}
	lease.Close()

	assert.NoError(t, os.RemoveAll(folder+"/cache"))
	assert.NoError(t, os.Symlink(root+"/elsewhere", folder+"/cache"))
	take(t, dirs, c)
	if got := filesBelow(root+"/elsewhere", ".mod"); len(got) != 0 {
		t.Errorf("wrote %q through a job's link", got)
	}
}

func filesBelow(root, extension string) (files []string) {
	_ = filepath.WalkDir(root, func(path string, _ os.DirEntry, _ error) error {
		if filepath.Ext(path) == extension {
			files = append(files, path)
		}
		return nil
	})
	return files
}
