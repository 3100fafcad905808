package caps_test

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestAWriterIsEndedAtTheFloor(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	// The file is open too briefly to be seen. A job that is to be ended fills the disk
	// again and again, so the result does not hang on when the governor looks.
	fill := func(flags string, megabytes, rounds int) harness.Result {
		return onSmallDisk(e, 60*mib, fmt.Sprintf("sylph-sbx --report ~/end.json %s sh -c 'for round in $(seq %d); do rm -f log"+
			`; for i in $(seq %d); do head -c 512K /dev/zero >>log; sleep 0.01; done; sleep 0.5; done'
			echo status $? free $(df --output=avail -k . | tail -n 1)`, flags, rounds, 2*megabytes))
	}
	fill("--min-free 0", 61, 1).Prints("status 0 free 0")
	for flags, floor := range map[string]int{"--min-free 40M": 40, "": 3} {
		fill(flags, 60-floor-1, 1).Prints("status 0")
		fill(flags, 60-floor+2, 50).Prints("status 137").Says("took the disk of", "--min-free")
		assert.Contains(t, e.Read("~/end.json"), `"cause": "disk"`)
	}
	e.Sbx("--min-free", "5%", "true").Exits(125).Says("0 for no floor")
}

func TestOnlyAWriterIsEndedAtTheFloor(t *testing.T) {
	t.Parallel()
	onSmallDisk(harness.New(t), 20*mib, `
		sylph-sbx --min-free 15M sh -c 'touch up; until [ -e full ]; do sleep 0.02; done; sleep 0.3; rm big; echo done >note' &
		until [ -e up ]; do sleep 0.02; done
		while head -c 1M /dev/zero >>big; do sleep 0.02; done; touch full; wait $!`).OK()
}

func TestScratchFilesAreOnDiskAndGoWithTheJob(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	scratch := func() []string {
		found, _ := filepath.Glob(e.Path("~/.local/state/sylph-sbx/run/folders/*"))
		return found
	}
	const spill = "for dir in /tmp /var/tmp; do mkdir $dir/d; head -c 40M /dev/zero >$dir/d/file; chmod 0 $dir/d; done; sleep 0.3; echo spilt; cat"
	start(t, e, "--memory 30M", spill).awaits("spilt").finish().OK()
	if left := scratch(); len(left) > 0 {
		t.Errorf("left after an end: %q", left)
	}

	first, second := hold(t, e, "").awaits("started"), start(t, e, "", spill).awaits("spilt")
	second.Signal(syscall.SIGKILL)
	second.Wait()
	e.Sbx("sh", "-c", "ls -A /tmp /var/tmp | grep -x d").Fails()
	if left := scratch(); len(left) != 1 {
		t.Errorf("beside one job, after a kill and a run: %q", left)
	}
	first.finish().OK()

	j := start(t, e, "--memory 30M", "head -c 60M /dev/zero >~/file; cat")
	j.ends(137, "memory")
	j.Wait().Says("private home").Omits("-j")
}

func TestAJobWithANewVariableCleansUpAFullDisk(t *testing.T) {
	t.Parallel()
	onSmallDisk(harness.New(t), 20*mib, `export XDG_STATE_HOME=$PWD/state; mkdir work; cd work; sylph-sbx true
		head -c 30M /dev/zero >big; NEW=1 sylph-sbx -- rm big && test ! -e big`).OK()
}

func TestCleanRemovesOldMemos(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Setenv("NEW", "1")
	e.Sbx("true").OK().Says("NEW")
	e.Sbx("clean").OK()
	e.Sbx("true").OK().Omits("NEW")
	e.Sh("touch -d '31 days ago' ~/.local/state/sylph-sbx/told/*; sylph-sbx clean; rmdir ~/.local/state/sylph-sbx/told")
}
