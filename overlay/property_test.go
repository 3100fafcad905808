package overlay_test

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sylph-sbx/overlay"
	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	harness.Main(m)
}

// Each of these folders holds a file f that names it.
var folders = []string{"", "/a", "/b", "/a/a", "/a/b", "/b/a", "/a/a/a"}

const unseen = "unseen"

var system = []overlay.Mount{
	{Kind: overlay.ReadOnly, Source: "/usr"},
	{Kind: overlay.ReadOnly, Source: "/bin"},
	{Kind: overlay.ReadOnly, Source: "/lib"},
	{Kind: overlay.ReadOnly, Source: "/lib64", Optional: true},
}

func anyMount(root string, elsewhere bool) *rapid.Generator[overlay.Mount] {
	return rapid.Custom(func(t *rapid.T) overlay.Mount {
		folder := rapid.SampledFrom(folders)
		m := overlay.Mount{
			Kind:   rapid.SampledFrom([]overlay.Kind{overlay.Writable, overlay.Writable, overlay.ReadOnly, overlay.Protect, overlay.Hide}).Draw(t, "kind"),
			Source: root + folder.Draw(t, "source"),
		}
		if m.Kind >= overlay.Protect {
			m.Phase = rapid.SampledFrom([]overlay.Phase{overlay.Masks, overlay.User, overlay.Sealed}).Draw(t, "phase")
			return m
		}
		m.Phase = rapid.SampledFrom([]overlay.Phase{overlay.Base, overlay.Work, overlay.Runtime, overlay.User}).Draw(t, "phase")
		if m.Dest = m.Source; elsewhere {
			m.Dest = root + folder.Draw(t, "dest")
		}
		return m
	})
}

// holds states when a guard acts on the files that a bind shows.
func holds(guard, bind overlay.Mount) bool {
	narrower := guard.Source != bind.Source && overlay.Within(bind.Source, guard.Source)
	return narrower || guard.Phase > bind.Phase || guard.Phase == bind.Phase && guard.Source == bind.Source
}

func guarded(mounts []overlay.Mount, kind overlay.Kind, bind overlay.Mount, hostPath string) bool {
	return slices.ContainsFunc(mounts, func(guard overlay.Mount) bool {
		return guard.Kind == kind && overlay.Within(guard.Source, hostPath) && holds(guard, bind)
	})
}

// byTheTable says what the phase table puts in a folder of the sandbox.
func byTheTable(mounts []overlay.Mount, dest string) string {
	var binds []overlay.Mount
	for _, m := range mounts {
		if m.Kind < overlay.Protect && overlay.Within(m.Dest, dest) && !guarded(mounts, overlay.Hide, m, m.Source) {
			if guarded(mounts, overlay.Protect, m, m.Source) {
				m.Kind = overlay.ReadOnly
			}
			binds = append(binds, m)
		}
	}
	if len(binds) == 0 {
		return unseen
	}
	top := slices.MaxFunc(binds, func(a, b overlay.Mount) int {
		return cmp.Or(cmp.Compare(a.Phase, b.Phase), cmp.Compare(len(a.Dest), len(b.Dest)),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Source, b.Source))
	})
	hostPath := top.Source + dest[len(top.Dest):]
	if _, err := os.Stat(hostPath + "/f"); err != nil || guarded(mounts, overlay.Hide, top, hostPath) {
		return unseen
	}
	if top.Kind == overlay.ReadOnly || guarded(mounts, overlay.Protect, top, hostPath) {
		return hostPath + " read-only"
	}
	return hostPath + " writable"
}

// look asks a real bubblewrap what each folder holds.
func look(t *rapid.T, bwrap string, view *overlay.View, root string) []string {
	args, err := view.Args(3, false)
	if err != nil {
		t.Fatal(err)
	}
	defer args.Close()
	argv := append(args.Options, "/bin/sh", "-c", `for d; do
		if ! test -e $d/f; then echo `+unseen+`; continue; fi
		read name <$d/f
		if test -w $d/f; then echo $name writable; else echo $name read-only; fi
	done`, "sh")
	for _, folder := range folders {
		argv = append(argv, root+folder)
	}
	cmd := exec.Command(bwrap, argv...)
	cmd.ExtraFiles = args.Files
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\n%q", err, out, args.Options)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestVisibleResultObeysThePhaseTable(t *testing.T) {
	e := harness.New(t)
	bwrap, root := strings.TrimSpace(e.Sh("command -v bwrap")), filepath.Join(e.Root, "tree")
	for _, folder := range folders {
		e.Write(root+folder+"/f", root+folder+"\n")
	}
	for name, elsewhere := range map[string]bool{"in place": false, "at other destinations": true} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			mounts := rapid.SliceOfN(anyMount(root, elsewhere), 3, 7).Draw(t, "mounts")
			view, err := overlay.Compose(slices.Concat(system, mounts))
			if sealed := bindsSealedPath(mounts); sealed != (err != nil) {
				t.Fatalf("a bind of a sealed path: %v; error: %v", sealed, err)
			} else if sealed {
				return
			}
			shuffled, _ := overlay.Compose(rapid.Permutation(slices.Concat(system, mounts)).Draw(t, "order"))
			if !reflect.DeepEqual(view.Mounts(), shuffled.Mounts()) {
				t.Fatalf("the order of the input matters:\n%v\n%v", view.Mounts(), shuffled.Mounts())
			}
			// A mask also covers what an earlier phase put below its place, and one of
			// the user's holds for the sandbox's path of that name too.
			mayShowLess := elsewhere && slices.ContainsFunc(mounts, func(m overlay.Mount) bool { return m.Kind >= overlay.Protect })
			for i, got := range look(t, bwrap, view, root) {
				want := byTheTable(mounts, root+folders[i])
				less := got == unseen || got == strings.Replace(want, "writable", "read-only", 1)
				if got != want && (!mayShowLess || !less) {
					t.Fatalf("%s holds %q, want %q\n%v", root+folders[i], got, want, view.Mounts())
				}
			}
		}))
	}
}

func bindsSealedPath(mounts []overlay.Mount) bool {
	return slices.ContainsFunc(mounts, func(guard overlay.Mount) bool {
		return guard.Kind == overlay.Hide && guard.Phase == overlay.Sealed && slices.ContainsFunc(mounts, func(m overlay.Mount) bool {
			return m.Kind < overlay.Protect && overlay.Within(guard.Source, m.Source)
		})
	})
}
