package untrusted

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestHeadReadsOnlyRegularFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.WriteFile("file", []byte("abcdef"), 0o600), os.Symlink("file", "link"),
		syscall.Mkfifo("pipe", 0o600), os.Mkdir("folder", 0o700), os.Symlink(".", "way"))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		open       Opener
		path, want string // nothing: it is refused
	}{
		{NoFollow, "file", "abc"},
		{os.OpenFile, "link", "abc"},
		{NoFollow, "link", ""},
		{NoFollow, "way/file", "abc"},
		{NoLinks, "file", "abc"},
		{NoLinks, "link", ""},
		{NoLinks, "way/file", ""},
		{NoLinks, "pipe", ""},
		{os.OpenFile, "pipe", ""},
		{os.OpenFile, "folder", ""},
		{os.OpenFile, "/dev/zero", ""},
		{os.OpenFile, "absent", ""},
	} {
		if got, err := Head(c.open, c.path, 3); string(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %q, %v; want %q", c.path, got, err, c.want)
		}
	}
}
