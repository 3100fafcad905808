package etccopy

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"sylph-sbx/internal/filelock"
)

type fixture struct {
	*testing.T
	root string
}

func newFixture(t *testing.T) fixture {
	f := fixture{t, t.TempDir()}
	f.sh(`umask 022; mkdir -p etc/ssl/certs etc/ssl/private run; echo one >run/resolv.conf; ln -s ../run/resolv.conf etc/resolv.conf
		echo cert >etc/ssl/certs/a; echo key >etc/ssl/certs/key; chmod 600 etc/ssl/certs/key; echo key >etc/ssl/private/key`)
	return f
}

func (f fixture) sh(script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.root
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, out)
	}
}

func (f fixture) prepare() string {
	dir, err := prepare(f.root+"/etc", f.root+"/copies", []string{"resolv.conf", "ssl/certs", "java-*"}, []File{{"passwd", "ours\n"}})
	if err != nil {
		f.Fatal(err)
	}
	return dir
}

func (f fixture) holds(dir, name, want string) {
	f.Helper()
	if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
		f.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func TestCopiesOnlyWhatIsListedAndPublic(t *testing.T) {
	f := newFixture(t)
	dir := f.prepare()
	f.holds(dir, "ssl/certs/a", "cert\n")
	f.holds(dir, "passwd", "ours\n")
	f.holds(dir, "ssl/certs/key", "")
	f.holds(dir, "ssl/private/key", "")
	if again := f.prepare(); again != dir {
		t.Errorf("an unchanged /etc was copied again, to %s", again)
	}
}

func TestALinkIntoRunIsFollowedAndKeptCurrent(t *testing.T) {
	f := newFixture(t)
	first := f.prepare()
	f.sh("echo second >run/new; mv run/new run/resolv.conf")
	second := f.prepare()
	f.sh("rm -r run")
	f.holds(first, "resolv.conf", "one\n")
	f.holds(second, "resolv.conf", "second\n")
}

func TestNoticesEveryKindOfChange(t *testing.T) {
	for _, c := range []struct{ change, name, want string }{
		{"echo more >>etc/ssl/certs/a", "ssl/certs/a", "cert\nmore\n"},
		{"ln -s a etc/ssl/certs/b", "ssl/certs/b", "cert\n"},
		{"mkdir etc/java-21; echo new >etc/java-21/x", "java-21/x", "new\n"},
		{"chmod 600 etc/ssl/certs/a", "ssl/certs/a", ""},
	} {
		f := newFixture(t)
		f.prepare()
		f.sh("sleep 0.02; umask 022; " + c.change) // past one tick of the file system's clock
		f.holds(f.prepare(), c.name, c.want)
	}
}

func TestAnOldCopyGoesUnlessInUse(t *testing.T) {
	f := newFixture(t)
	old := f.prepare()
	if err := os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour)); err != nil {
		t.Fatal(err)
	}
	use, err := filelock.Try(old, filelock.Shared, 0)
	if err != nil {
		t.Fatal(err)
	}
	f.sh("echo second >>run/resolv.conf")
	f.prepare()
	f.holds(old, "resolv.conf", "one\n")

	use.Close()
	f.sh("echo third >>run/resolv.conf")
	f.prepare()
	f.holds(old, "resolv.conf", "")
}
