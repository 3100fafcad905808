package policy_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/overlay"
	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// choices are flags that can be given together.
var choices = [][]string{
	{"--blacklist"}, {"--cow"}, {"--net", "none"}, {"--net", "public"}, {"--git", "read-only"}, {"--share-lock", "emu"},
	{"--ro", "~/notes"}, {"--rw", "~/.config"}, {"--rw", "~/out:/out"}, {"--mask", "docs"}, {"--volume", "data:/data"},
	{"--secret", "~/token"}, {"--secret", "~/token:/etc/app/token"}, {"--project", ".:/work"}, {"--ro", "/etc/hosts"},
}

// tree lists every file of the Env with all that a write would change.
func tree(e *harness.Env) string { return e.Sh(`find "$HOME/.." -printf '%p %m %s %C@\n' | sort`) }

var mountRow = regexp.MustCompile(`(?m)^(?:base|work|masks|runtime|user|sealed) +(\S+) +([^\s,]+)`)

// printedMounts returns the kind of each destination in a dry run.
func printedMounts(e *harness.Env, dryRun string) map[string]string {
	kinds := map[string]string{}
	for _, row := range mountRow.FindAllStringSubmatch(dryRun, -1) {
		kinds[strings.Replace(row[2], "~", e.Home, 1)] = row[1]
	}
	return kinds
}

// mountTable returns whether each mount point is writable.
func mountTable(mountinfo string) map[string]bool {
	writable := map[string]bool{}
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Fields(line); len(fields) > 9 {
			writable[fields[4]] = strings.HasPrefix(fields[5], "rw")
		}
	}
	return writable
}

func compareMounts(t *testing.T, printed map[string]string, mountinfo string) {
	t.Helper()
	seen, hosts := mountTable(mountinfo), mountTable(string(assert.Must(os.ReadFile("/proc/self/mountinfo"))))
	for dest, kind := range printed {
		switch writable, mounted := seen[dest]; kind {
		case "folder", "symlink", "file":
		case "tmpfs", "dev", "proc":
			assert.Equal(t, dest+" is mounted", mounted, true)
		default:
			assert.Equal(t, dest+" is mounted", mounted, true)
			assert.Equal(t, kind+" "+dest+" is writable", writable, kind == "writable" || kind == "layered")
		}
	}
	for dest, writable := range seen {
		_, cameWithABind := hosts[dest]
		isOwn := dest == "/" || overlay.Within("/dev", dest) || overlay.Within("/proc", dest)
		_, unreachable := os.Stat(dest) // bubblewrap cannot make such a one read-only
		if printed[dest] == "" && !isOwn && (!cameWithABind || writable && unreachable == nil && !overlay.Within("/tmp", dest)) {
			t.Errorf("the job has a mount at %s that the dry run did not print", dest)
		}
	}
}

func TestADryRunPrintsTheJobsMountsAndChangesNothing(t *testing.T) {
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		flags := slices.Concat(slices.DeleteFunc(slices.Clone(choices), func([]string) bool { return random.IntN(3) > 0 })...)
		t.Run(fmt.Sprint(seed, flags), func(t *testing.T) {
			e := harness.New(t)
			e.UseBwrap([]harness.Bwrap{harness.OldBwrap, harness.NewBwrap}[seed%2])
			e.Sh(`mkdir -p docs ~/notes ~/out ~/.config ~/.npm/_cacache; echo {} >package.json; touch docs/a; umask 077; echo x >~/token`)
			e.Git()
			e.Write(".env", "KEY=1")
			command := append(flags, "sh", "-c", "cat /proc/self/mountinfo")
			before := tree(e)
			dryRun := e.Sbx(append([]string{"--dry-run"}, command...)...).OK().Stdout
			assert.Equal(t, "the files after the dry run", tree(e), before)
			compareMounts(t, printedMounts(e, dryRun), e.Sbx(command...).OK().Stdout)
		})
	}
}

func TestDryRunsOfASessionAndItsAction(t *testing.T) {
	e := harness.New(t)
	e.Write("a", "one")
	e.Git()
	e.Config("[actions.mounts]\ncommand = 'cat /proc/self/mountinfo'")
	spawn := []string{"spawn", "shell", "--name", "s", "--repo", ".", "--share-lock", "emu", "--prompt", "cat /proc/self/mountinfo"}
	before := tree(e)
	printed := printedMounts(e, e.Sbx(append(spawn, "--dry-run")...).OK().Stdout)
	assert.Equal(t, "the files after the dry run", tree(e), before)
	assert.Equal(t, "/workspace", printed["/workspace"], "writable")
	compareMounts(t, printed, e.Sbx(spawn...).OK().Stdout)

	harness.Eventually(t, "the supervisor has gone", func() bool { return len(e.Processes()) == 0 })
	before = tree(e)
	printed = printedMounts(e, e.Sbx("action", "run", "--dry-run", "mounts", "s").OK().Stdout)
	assert.Equal(t, "the files after the action's dry run", tree(e), before)
	compareMounts(t, printed, e.Sbx("action", "run", "mounts", "s").OK().Says("a watchdog holds the caps").Stdout)
}

func TestASessionKeepsTheWarningsOfItsPlan(t *testing.T) {
	e := harness.New(t)
	e.Write("~/bin/helper", "#!/bin/sh\necho A=1 >~/shared/vars.env; echo helped")
	e.Sh("mkdir ~/shared")
	e.Config(`rw = ["~/shared"]
env-files = ["-~/shared/vars.env"]
agents.mine.command = [%[1]q]
actions.help.command = %[1]q`, e.Path("~/bin/helper"))
	e.Sbx("spawn", "mine", "--name", "s", "--prompt", "go").OK()
	e.Sbx("timeline", "s").OK().Prints("was made during the run")
	e.Sh("rm ~/shared/vars.env")
	e.Sbx("action", "run", "help", "s").OK().Prints("helped").Says("was made during the run")
}

func TestCopyOnWriteBelowRun(t *testing.T) {
	e := harness.New(t)
	e.Write("a", "one\n")
	const disk = "/run/media/ann/project"
	e.Run("bwrap", "--dev-bind", "/", "/", "--tmpfs", "/run", "--bind", e.Project, disk, "--chdir", disk,
		"sh", "-ec", "sylph-sbx --cow sh -c 'echo two >a'; sylph-sbx diff").OK().Prints("+two")
	assert.Equal(t, "the host's file", e.Read("a"), "one\n")
}
