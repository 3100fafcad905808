package cow

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sylph-sbx/internal/text"
	"sylph-sbx/tests/harness"
)

// operations draws shell commands on so few names that they often meet. Those
// that fail do so inside and outside alike.
func operations(t *rapid.T, label string) string {
	name := rapid.SampledFrom([]string{"a", "b", "c \xff\n"})
	path := func() string {
		return text.Quote(strings.Join(rapid.SliceOfN(name, 1, 3).Draw(t, "path"), "/"))
	}
	var script strings.Builder
	for i := range rapid.IntRange(4, 24).Draw(t, label) {
		form := rapid.SampledFrom([]string{
			"mkdir -p P", "mkdir -p P; echo N >P/a", "mkdir -p P; rmdir P; echo N >P", "echo N >P", "printf '\\0N' >>P", "true >P", "touch P",
			"rm -rf P", "rm -rf P; mkdir P", "rm -rf P; echo N >P", "mv -T P Q", "rm -rf Q; mv -T P Q",
			"ln -sfT nowhere/N P", "chmod 751 P", "test -f P && chmod 444 P", "sed -i s/1/x/ P",
		}).Draw(t, "form")
		fmt.Fprintln(&script, strings.NewReplacer("P", path(), "Q", path(), "N", fmt.Sprint(label, i)).Replace(form))
	}
	return "{\n" + script.String() + "} 2>/dev/null; true"
}

func TestApplyEqualsRunningDirectlyAndDiscardChangesNothing(t *testing.T) {
	for name, value := range map[string]string{"rapid.checks": "8", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		rapid.Check(t, func(t *rapid.T) {
			outside := func(dir, script string) { e.Run("sh", "-c", "cd "+dir+"\n"+script).OK() }
			inside := func(script string) { e.Sbx("--cow=try", "sh", "-c", "echo ran >mark\n"+script).OK() }
			outside(".", "rm -rf ./* ../direct\n"+operations(t, "before")+"\ncp -a . ../direct")
			before := listing(e, ".")
			inside(operations(t, "discarded"))
			e.Sbx("discard").OK()
			requireSame(t, listing(e, "."), before)

			for run := range rapid.IntRange(1, 2).Draw(t, "runs") {
				script := operations(t, fmt.Sprint("run", run))
				inside(script)
				outside("../direct", "echo ran >mark\n"+script)
			}
			requireSame(t, listing(e, "."), before)
			e.Sbx("apply").OK()
			requireSame(t, listing(e, "."), listing(e, "../direct"))
		})
	})
}
