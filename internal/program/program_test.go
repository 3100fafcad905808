package program

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/assert"
)

func TestFindIsAShells(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.NoError(t, exec.Command("sh", "-ec", "mkdir -p folder/tool plain runs; touch plain/tool runs/tool tool; chmod +x runs/tool tool").Run())
	for _, test := range []struct {
		name, path, want string
		errno            syscall.Errno
	}{
		{"tool", "absent:tool:folder:plain:runs:.", "runs/tool", 0},
		{"tool", "absent:", "./tool", 0},
		{"a/b", "runs", "a/b", 0},
		{"tool", "folder:plain", "", syscall.EACCES},
		{"tool", "folder:tool", "", syscall.ENOENT},
		{"", "runs", "", syscall.ENOENT},
		{strings.Repeat("a", 5000), "runs", "", syscall.ENOENT},
	} {
		var file File
		if errno := file.Find(test.name, test.path); errno != test.errno || errno == 0 && file.String() != test.want {
			t.Errorf("%.20q on %q gives %.20q, %v", test.name, test.path, file.String(), errno)
		}
	}
}

func TestChildrenAreFound(t *testing.T) {
	var want, got []int
	for range 3 {
		sleeper := exec.Command("sleep", "1000")
		assert.NoError(t, sleeper.Start())
		t.Cleanup(func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() })
		want = append(want, sleeper.Process.Pid)
	}
	Children(os.Getpid(), func(child int) { got = append(got, child) })
	assert.Equal(t, "children", fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(slices.Sorted(slices.Values(want))))
}
