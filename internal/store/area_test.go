package store

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"sylph-sbx/tests/assert"
)

func TestOnlyWhatIsOursIsListedUsedOrRemoved(t *testing.T) {
	dirs := Dirs{State: t.TempDir(), Data: t.TempDir()}
	areas := dirs.areas()
	for _, area := range areas {
		assert.NoError(t, os.CopyFS(area.Dir, fstest.MapFS{
			"theirs/project": {}, "theirs/lock": {}, "theirs/data": {Data: []byte("x")}, "file": {},
			"named/project": {Data: []byte("x")}, leavingPrefix + "X/half": {},
		}))
		assert.NoError(t, area.Make("ours"))
		assert.NoError(t, os.WriteFile(area.Path("ours/data"), nil, 0o600))
		names, err := area.Names()
		assert.NoError(t, err)
		assert.Equal(t, area.Dir, strings.Join(names, " "), "ours")
		for _, name := range []string{"theirs", "named", "file"} {
			if area.Make(name) == nil || area.Remove(name) == nil {
				t.Errorf("%s was taken for ours", area.Path(name))
			}
		}
		assert.NoError(t, area.Remove("ours"))
	}
	assert.NoError(t, dirs.Sweep())
	for _, area := range areas {
		left, _ := os.ReadDir(area.Dir)
		assert.Equal(t, "entries left in "+area.Dir, len(left), 3)
	}
}

func TestAFolderIsOursFromTheMomentThatItIsMade(t *testing.T) {
	area := Dirs{Data: t.TempDir()}.roots()
	assert.NoError(t, os.MkdirAll(area.Dir, 0o700))
	assert.NoError(t, os.Mkdir(area.Path("cut"), 0o755|os.ModeSticky)) // as a kill in Make leaves it
	assert.NoError(t, os.Mkdir(area.Path("empty"), 0o755))
	assert.NoError(t, os.Mkdir(area.Path("tmp"), 0o700))
	assert.NoError(t, os.Chmod(area.Path("tmp"), 0o777|os.ModeSticky))
	assert.NoError(t, area.Make("whole"))
	assert.Equal(t, "ours", strings.Join(assert.Must(area.Names()), " "), "cut whole")
	assert.Equal(t, "the mode of a finished one", assert.Must(os.Stat(area.Path("whole"))).Mode()&os.ModeSticky, 0)
}

func TestAFolderWithOnlyOurLockIsOurs(t *testing.T) {
	area := Dirs{Data: t.TempDir()}.Pipelines()
	assert.NoError(t, os.CopyFS(area.Dir, fstest.MapFS{"killed/lock": {}}))
	assert.Equal(t, "ours", area.Owns("killed"), true)

	area = Dirs{State: t.TempDir()}.Sessions()
	assert.NoError(t, os.CopyFS(area.Dir, fstest.MapFS{"unborn/lock": {}, "unborn/control-1.sock": {}, "unborn/supervisor.err": {}}))
	assert.NoError(t, area.Remove("unborn"))
}

func TestTheMarkOfARemovedRootGoes(t *testing.T) {
	dirs := Dirs{Data: t.TempDir()}
	assert.NoError(t, os.CopyFS(dirs.roots().Dir, fstest.MapFS{".root-gone.mark": {}, ".root-kept.mark": {}, "root-kept/file": {}, ".theirs.mark": {}}))
	assert.NoError(t, dirs.removeLeftovers(nil))
	assert.Equal(t, "the stray mark is left", exists(dirs.roots().mark("root-gone")), false)
	assert.Equal(t, "the others are left", dirs.roots().Owns("root-kept") && exists(dirs.roots().mark("theirs")), true)
}
