package caps_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestAWriterIsEndedAtTheFloor(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	fill := func(flags string) harness.Result {
		return onSmallDisk(e, 60*mib, "sylph-sbx --report ~/end.json "+flags+
			` sh -c 'while head -c 256K /dev/zero >>log; do sleep 0.01; done'; echo status $? free $(df --output=avail -k . | tail -n 1)`)
	}
	fill("--min-free 0").Prints("status 0 free 0")
	for flags, least := range map[string]int{"--min-free 40M": 20 << 10, "": 1} {
		r := fill(flags).Prints("status 137").Says("took the disk of", "--min-free")
		if free := figure(t, r.Stdout, "free"); free < least || !strings.Contains(e.Read("~/end.json"), `"cause": "disk"`) {
			t.Errorf("with %q, %d KiB are free and the report is %s", flags, free, e.Read("~/end.json"))
		}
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
