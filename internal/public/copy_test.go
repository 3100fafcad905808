package public

import (
	"hash/fnv"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sylph-sbx/overlay"
	"sylph-sbx/tests/assert"
)

type fixture struct {
	*testing.T
	root string
}

func newFixture(t *testing.T) fixture {
	f := fixture{t, t.TempDir()}
	f.sh(`umask 022; chmod 755 . ..; mkdir -p etc/ssl/certs etc/ssl/private run; echo one >run/resolv.conf; ln -s ../run/resolv.conf etc/resolv.conf
		echo cert >etc/ssl/certs/a; echo key >etc/ssl/certs/key; chmod 600 etc/ssl/certs/key; echo key >etc/ssl/private/key
		echo theirs >etc/passwd; mkdir -m 750 etc/team; echo plan >etc/team/file; mkfifo etc/pipe
		echo '-----BEGIN PRIVATE KEY-----' >etc/site.pem; echo closed >run/closed; chmod 640 run/closed; ln -s ../run/closed etc/closed`)
	return f
}

func (f fixture) sh(script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.root
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, out)
	}
}

func (f fixture) use() *os.File {
	etc := Copy{From: f.root + "/etc", Secrets: Secrets{f.root + "/etc/ssl/private"}, Own: []File{{Name: "passwd", Text: "ours\n"}}}
	use := assert.Must(etc.Current(f.root + "/copies"))
	f.Cleanup(func() { use.Close() })
	return use
}

func (f fixture) prepare() string { return f.use().Name() }

func (f fixture) holds(dir, name, want string) {
	f.Helper()
	if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
		f.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func TestCopiesOnlyWhatIsPublic(t *testing.T) {
	f := newFixture(t)
	dir := f.prepare()
	f.holds(dir, "ssl/certs/a", "cert\n")
	f.holds(dir, "passwd", "ours\n")
	f.holds(dir, "ssl/certs/key", "")
	f.holds(dir, "ssl/private/key", "")
	f.holds(dir, "team/file", "")
	f.holds(dir, "site.pem", "")
	f.holds(dir, "closed", "")
	if _, err := os.Lstat(dir + "/pipe"); err == nil {
		t.Error("a pipe was copied")
	}
	f.sh("sleep 0.02; umask 077; touch etc/lock")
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
		{"yes | head -c 3000000 >etc/large", "large", strings.Repeat("y\n", 1500000)},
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
	use := f.use()
	old := use.Name()
	f.sh("echo second >>run/resolv.conf")
	f.prepare()
	f.holds(old, "resolv.conf", "one\n")

	use.Close()
	f.sh("echo third >>run/resolv.conf")
	f.prepare()
	f.holds(old, "resolv.conf", "")
}

func TestAFileThatGoesDuringTheCopyIsLeftOut(t *testing.T) {
	f := newFixture(t)
	found := survey{Copy: Copy{From: f.root + "/etc"}, content: fnv.New64a()}
	found.add(found.From)
	f.sh("mv etc/ssl/certs/a etc/ssl/certs/b; chmod 600 etc/passwd")
	assert.Equal(t, "the error", found.copyTo(f.root+"/copy"), nil)
	f.holds(f.root+"/copy", "resolv.conf", "one\n")
	f.holds(f.root+"/copy", "ssl/certs/a", "")
	f.holds(f.root+"/copy", "passwd", "")
}

func TestOriginalForeseesTheCopy(t *testing.T) {
	f := newFixture(t)
	dir, etc := f.prepare(), Copy{From: f.root + "/etc", Secrets: Secrets{f.root + "/etc/ssl/private"}}
	_ = filepath.WalkDir(etc.From, func(path string, _ fs.DirEntry, _ error) error {
		original, foreseen := etc.Original(overlay.Local{}, path)
		copied, absent := os.Lstat(dir + path[len(etc.From):])
		assert.Equal(t, path, foreseen, absent == nil)
		if foreseen && absent == nil {
			assert.Equal(t, path, assert.Must(os.Lstat(original)).Mode().Type(), copied.Mode().Type())
		}
		return nil
	})
}

func TestSearchFindsWhatIsClosedAndKeepsUp(t *testing.T) {
	f := newFixture(t)
	search := Search{Roots: []string{f.root + "/etc"}, Secrets: Secrets{f.root + "/etc/ssl/private"}, Folders: 10, Now: time.Unix(0, 0)}
	var memory []byte
	finds := func(want string) {
		t.Helper()
		var closed []string
		closed, memory = search.Closed(overlay.Local{}, memory)
		slices.Sort(closed)
		assert.Equal(t, "closed", strings.ReplaceAll(strings.Join(closed, " "), f.root+"/etc/", ""), want)
	}
	finds("pipe ssl/certs/key ssl/private team")
	finds("pipe ssl/certs/key ssl/private team")
	f.sh("sleep 0.02; chmod 755 etc/team; umask 027; echo new >etc/ssl/new; touch etc/empty")
	finds("pipe ssl/certs/key ssl/new ssl/private")
	f.sh("chmod 640 etc/team/file")
	search.Now, search.Skip = search.Now.Add(listingLife), []string{f.root + "/etc/ssl"}
	finds("pipe team/file")
}
