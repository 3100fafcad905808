package text

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

func check[In comparable](t *testing.T, convert func(In) string, cases map[In]string) {
	t.Helper()
	for in, want := range cases {
		if got := convert(in); got != want {
			t.Errorf("%#v: got %q, want %q", in, got, want)
		}
	}
}

func TestPlain(t *testing.T) {
	check(t, Plain, map[string]string{
		"a\tb\nc é 日本":                  "a\tb\nc é 日本",
		"\x1b[1;31mred\x1b[0m":          "red",
		"\x1b]0;title\abody":            "body",
		"\x1b]52;c;aGk=\x1b\\body":      "body",
		"\x1b]0;never closed\nnext":     "\nnext",
		"\x1b\x1b[0m[2Jspliced":         "[2Jspliced",
		"over\rwritten\b\x00\x7f\u009b": "overwritten",
		"txt.\u202eexe":                 "txt.exe",
		"bad \x9b byte":                 "bad \ufffd byte",
	})
}

func TestLine(t *testing.T) {
	check(t, func(s string) string { return Line(s, 6) }, map[string]string{
		"a\n\nb\tc\n": "a b c",
		"sixsix":      "sixsix",
		"sevenup":     "seven…",
		"日本語です":       "日本…",
	})
}

func FuzzLine(f *testing.F) {
	f.Add("\x1b[31m日本\n\x9b語\x1b]0;", uint8(3))
	f.Fuzz(func(t *testing.T, s string, width uint8) {
		got := Line(s, int(width))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, isControl) {
			t.Errorf("%q is not plain", got)
		}
		if width > 0 && displaywidth.String(got) > int(width) {
			t.Errorf("%q is wider than %d", got, width)
		}
	})
}

func TestBytes(t *testing.T) {
	check(t, Bytes, map[int64]string{
		0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 1<<20 - 1: "1 MiB", 219<<20 + 5000: "219 MiB",
		7 << 30: "7 GiB", 1<<63 - 1: "8 EiB",
	})
}

func TestDuration(t *testing.T) {
	check(t, Duration, map[time.Duration]string{
		0: "0s", 250 * time.Millisecond: "250ms", 1520 * time.Millisecond: "1.5s", 42 * time.Second: "42s",
		192 * time.Second: "3m12s", 30 * time.Minute: "30m", 24 * time.Hour: "24h", 76 * time.Hour: "3d4h",
	})
}

func TestPath(t *testing.T) {
	t.Setenv("HOME", "/home/dev/")
	check(t, Path, map[string]string{
		"/home/dev": "~", "/home/dev/a b": "~/a b", "/home/devil": "/home/devil", "/a\nb": `"/a\nb"`,
	})
}

func TestShellPath(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for path, want := range map[string]string{
		"/home/me/tools": "~/tools", "/home/me/a b": "~/'a b'", "/home/mel": "/home/mel", "~/$(id)": "'~/$(id)'",
	} {
		if got := ShellPath(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestQuoteLeavesSimpleWords(t *testing.T) {
	if got, want := Quote("a=b", "--x=1", "./...", "", "it's"), `'a=b' --x=1 ./... '' 'it'\''s'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzQuoteIsReadBackByTheShell(f *testing.F) {
	f.Add("$(id) `id` 'a' \"b\" \\ * ~ ; \n #", "")
	f.Fuzz(func(t *testing.T, first, second string) {
		words := strings.Split(first+"\x00"+second, "\x00")
		out, err := exec.Command("sh", "-c", `printf '%s\0' `+Quote(words...)).Output()
		if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
			t.Errorf("got %q, %v; want %q", out, err, want)
		}
	})
}

func TestSuggest(t *testing.T) {
	check(t, func(word string) string { return Suggest(word, []string{"cpus", "memory", "ro", "rw"}) }, map[string]string{
		"memroy": `; did you mean "memory"?`, "CPU": `; did you mean "cpus"?`, "network": "", "x": "",
	})
}

func TestHintsSurviveWrapping(t *testing.T) {
	inner := Hint(fs.ErrNotExist, "make %s", "it")
	err := Hint(errors.Join(fmt.Errorf("open: %w", inner), fs.ErrClosed), "or not")
	if got := Hints(err); !slices.Equal(got, []string{"make it", "or not"}) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got hints %q from %v", got, err)
	}
	if err := Hint(nil, "none"); err != nil {
		t.Errorf("a hint made an error of nil: %v", err)
	}
}

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved")
	read := func(saved string) string {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		data, err := ReadFile(path, 16)
		if err != nil {
			return err.Error()
		}
		return string(data)
	}
	check(t, read, map[string]string{
		"\ufeffa\r\né\r\n":                  "a\né\n",
		"a\ré\r":                            "a\né\n",
		"\xff\xfea\x00\r\x00\n\x00\xe9\x00": "a\né",
		"\xfe\xff\x00a\x00\xe9":             "aé",
		"exactly 16 bytes":                  "exactly 16 bytes",
		"just over 16 byte":                 Path(path) + " is over the limit of 16 B",
	})
}

func TestTableAlignsAndFits(t *testing.T) {
	var got strings.Builder
	rows := [][]string{{"日本", "\x1b[31mdone", strings.Repeat("x", 200)}, {"b"}}
	if err := Table(&got, []string{"NAME", "STATE", "NOTE"}, rows); err != nil {
		t.Fatal(err)
	}
	if want := "NAME  STATE  NOTE\n日本  done   " + strings.Repeat("x", 66) + "…\nb\n"; got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}
