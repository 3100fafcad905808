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

// take returns the folder that the job writes to.
func take(t *testing.T, dirs store.Dirs, c Cache, layered bool) (*Lease, string) {
	t.Helper()
	planned := Mounts(dirs, "/project", []Cache{c}, func(string) bool { return layered })
	lease, err := Take(dirs, "/project", []Cache{c}, planned)
	assert.NoError(t, err)
	t.Cleanup(func() { lease.Close() })
	if layered {
		return lease, lease.Layers[0].Upper
	}
	return lease, planned[0].Source
}

func TestOverlaysAtOnceWriteApartAndReadEachOther(t *testing.T) {
	dirs, c := store.Dirs{Data: t.TempDir()}, Cache{Name: "pip", Dest: "/cache"}
	lease, first := take(t, dirs, c, true)
	if other, second := take(t, dirs, c, true); second == first || !slices.Equal(other.Layers[0].Between, []string{first}) {
		t.Errorf("beside %s, a job has %+v", first, other.Layers)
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
	if _, next := take(t, dirs, c, true); next != first {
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
	_, plain := take(t, dirs, c, false)
	if lease, _ := take(t, dirs, c, true); !slices.Contains(lease.Layers[0].Between, plain) {
		t.Errorf("%+v lacks what the first run downloaded", lease.Layers)
	}
}

func TestOnlyAnIdleSlotIsRemoved(t *testing.T) {
	dirs := store.Dirs{Data: t.TempDir()}
	lease, folder := take(t, dirs, Cache{Name: "pip", Dest: "/cache"}, false)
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
	lease, folder := take(t, dirs, c, false)
	if got := filesBelow(dirs.Data, ".mod"); !slices.Equal(got, []string{folder + "/" + wanted}) {
		t.Errorf("copied %q", got)
	}
	lease.Close()

	assert.NoError(t, os.RemoveAll(folder+"/cache"))
	assert.NoError(t, os.Symlink(root+"/elsewhere", folder+"/cache"))
	take(t, dirs, c, false)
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
