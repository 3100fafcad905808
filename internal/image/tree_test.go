package image

import (
	"archive/tar"
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

// tarOf packs entries written as "dir/", "file", "link->target", "hard=>target" or "device*".
func tarOf(entries ...string) *bytes.Buffer {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Mode: 0o4500, Uid: 7}
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeSymlink
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeLink
		} else if name, ok := strings.CutSuffix(entry, "*"); ok {
			header.Name, header.Typeflag, header.Devmajor = name, tar.TypeChar, 1
		}
		if err := archive.WriteHeader(header); err != nil {
			panic(err)
		}
	}
	archive.Close()
	return &out
}

// listing spells a tree as tarOf does, with a file's number of names if it has several.
func listing(root string) (entries []string) {
	_ = filepath.Walk(root, func(file string, info fs.FileInfo, _ error) error {
		name := strings.TrimPrefix(file, root+"/")
		if target, err := os.Readlink(file); err == nil {
			name += "->" + target
		} else if links := info.Sys().(*syscall.Stat_t).Nlink; info.IsDir() {
			name += "/"
		} else if links > 1 {
			name += fmt.Sprint("#", links)
		}
		entries = append(entries, name)
		return nil
	})
	return entries[1:]
}

// unpackBeside unpacks layers beside a folder, for which they say OUT. It returns
// the tree's listing, and whether all that lies outside is as it was.
func unpackBeside(dir string, layers [][]string) (_ []string, untouched bool, err error) {
	_ = os.MkdirAll(dir+"/out", 0o755) // a failure shows in the listing
	_ = os.WriteFile(dir+"/out/keep", nil, 0o644)
	_ = os.Mkdir(dir+"/root", 0o755)
	t := newTree(dir + "/root")
	for _, layer := range layers {
		spelled := strings.Split(strings.ReplaceAll(strings.Join(layer, " "), "OUT", dir+"/out"), " ")
		if err = t.addLayer(tarOf(spelled...)); err != nil {
			break
		}
	}
	outside := slices.DeleteFunc(listing(dir), func(entry string) bool { return strings.HasPrefix(entry, "root/") })
	info, _ := os.Stat(dir + "/out/keep")
	folder, _ := os.Stat(dir + "/out")
	untouched = slices.Equal(outside, []string{"out/", "out/keep"}) && info.Mode()&0o100 == 0 && folder.Mode() != fs.ModeDir|0o700
	return listing(t.root), untouched, err
}

func TestLayers(t *testing.T) {
	for _, c := range []struct{ layers, want, refusal string }{
		{"a/ a/b a/c | a/.wh.b .wh.absent", "a/ a/c", ""},
		{"a/ a/b/ a/b/c | .wh.a", "", ""},
		{"a/old a/sub/old | a/sub/new a/.wh..wh..opq a/later", "a/ a/later a/sub/ a/sub/new", ""},
		{"a | b .wh.b", "a b", ""},
		{"a/ a/b f | a f/ f/g", "a f/ f/g", ""},
		{"a b=>a | c=>./b", "a#3 b#3 c#3", ""},
		{"a b=>a | a", "a b", ""},
		{"dev/null* f | f*", "dev/", ""},
		{"./ /abs ./x//y", "abs x/ x/y", ""},
		{"usr/lib/ lib->/usr/lib | lib/so", "lib->/usr/lib usr/ usr/lib/ usr/lib/so", ""},
		{"usr/lib/old lib->usr/lib | lib/.wh.old", "lib->usr/lib usr/ usr/lib/", ""},
		{"up->../../.. up/x", "up->../../.. x", ""},
		{"l->OUT/keep | l", "l", ""},
		{"l->OUT | l/", "l/", ""},
		{"l->OUT | .wh.l", "", ""},
		{"../x", "", "has .. in it"},
		{"a/../../out/x", "", "has .. in it"},
		{"l->OUT l/x", "", "link to nothing"},
		{"l->../out | l/.wh.keep", "", "link to nothing"},
		{"l->../out | l/.wh..wh..opq", "", "link to nothing"},
		{"h=>../out/keep", "", "has .. in it"},
		{"h=>OUT/keep", "", "no such file"},
		{"a/ | a/.wh...", "", "names no file"},
		{"l->l l/x", "", "too many levels"},
		{"f f/x", "", "not a directory"},
	} {
		var layers [][]string
		for layer := range strings.SplitSeq(c.layers, "|") {
			layers = append(layers, strings.Fields(layer))
		}
		got, untouched, err := unpackBeside(t.TempDir(), layers)
		switch {
		case !untouched:
			t.Errorf("%s: something changed outside the image", c.layers)
		case c.refusal != "" && !strings.Contains(fmt.Sprint(err), c.refusal):
			t.Errorf("%s: got %v, want a refusal with %q", c.layers, err, c.refusal)
		case c.refusal == "" && (err != nil || strings.Join(got, " ") != c.want):
			t.Errorf("%s: got %q and %v, want %q", c.layers, got, err, c.want)
		}
	}
}

func TestNoLayerWritesOutside(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	entry := rapid.StringMatching(`([ab]/){0,2}(a|b|keep|\.wh\.(a|keep|\.wh\.\.opq))(/|[-=]>(a|b/keep|/|\.\.|\.\./out|OUT|OUT/keep))?`)
	rapid.Check(t, func(r *rapid.T) {
		layers := rapid.SliceOfN(rapid.SliceOfN(entry, 1, 4), 1, 3).Draw(r, "layers")
		if _, untouched, _ := unpackBeside(t.TempDir(), layers); !untouched {
			r.Fatal("something changed outside the image")
		}
	})
}

func TestModesSuitAnOwnerWithNoCapability(t *testing.T) {
	tree := newTree(t.TempDir())
	if err := tree.addLayer(tarOf("d/", "d/f")); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]fs.FileMode{"d": fs.ModeDir | 0o700, "d/f": 0o700} {
		if info, _ := os.Stat(tree.root + "/" + name); info.Mode() != want {
			t.Errorf("%s has the mode %v, want %v", name, info.Mode(), want)
		}
	}
}

func TestLimits(t *testing.T) {
	var huge bytes.Buffer
	if err := tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: maxBytes + 1}); err != nil {
		t.Fatal(err)
	}
	if err := newTree(t.TempDir()).addLayer(&huge); !strings.Contains(fmt.Sprint(err), "over 64 GiB") {
		t.Errorf("too many bytes: got %v", err)
	}
	crowded := newTree(t.TempDir())
	crowded.entries = maxEntries - 1
	if err := crowded.addLayer(tarOf("fits", "over")); !strings.Contains(fmt.Sprint(err), `"over": the image has over`) {
		t.Errorf("too many files: got %v", err)
	}
}
