package gitdir

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// checkout makes a repository with one commit in a home of its own.
func checkout(t testing.TB, initFlags ...string) string {
	t.Helper()
	home := resolve(t.TempDir())
	for name, value := range map[string]string{
		"HOME": home, "XDG_CONFIG_HOME": "", "GIT_CONFIG_GLOBAL": home + "/.gitconfig", "GIT_CONFIG_NOSYSTEM": "1",
	} {
		t.Setenv(name, value)
	}
	sh(t, home, `printf '[user]\nname = Test\nemail = test@example.org\n[protocol "file"]\nallow = always\n' >.gitconfig
		git init -q `+strings.Join(initFlags, " ")+` project; cd project; echo a >a; git add a; git commit -qm a`)
	return filepath.Join(home, "project")
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func relative(dir string, paths []string) []string {
	var names []string
	for _, path := range paths {
		if name, ok := strings.CutPrefix(resolve(path), dir+"/"); ok {
			names = append(names, name)
		}
	}
	return names
}

func TestRoot(t *testing.T) {
	dir := checkout(t)
	sh(t, dir, "mkdir -p deep/stray/.git; rm .git/HEAD")
	if got := Root(dir + "/deep/stray"); got != dir {
		t.Errorf("Root = %q, want %q", got, dir)
	}
	if got := Root(filepath.Dir(dir)); got != "" {
		t.Errorf("Root above the checkout = %q", got)
	}
}

// sameAsGit fails unless git and ScanConfig both refuse content, or read the same.
func sameAsGit(t interface{ Fatalf(string, ...any) }, content string) {
	git := exec.Command("git", "config", "--file", "-", "--list", "--null")
	git.Stdin = strings.NewReader(content)
	want, refused := git.Output()
	var got strings.Builder
	err := ScanConfig("sample", content, func(section, subsection, name, value string) {
		got.WriteString(section + "." + subsection + "." + name + "\n" + value + "\x00")
	})
	// Git's versions differ in what they make of a tab, and it lists a bare name without a value.
	plain := strings.NewReplacer(".", "", "\ntrue\x00", "\x00", "\t", " ", "\r", " ")
	if (err == nil) != (refused == nil) || err == nil && plain.Replace(got.String()) != plain.Replace(string(want)) {
		t.Fatalf("%q: got %q, %v; git reads %q, %v", content, got.String(), err, want, refused)
	}
}

func TestConfigReadsAsGitDoes(t *testing.T) {
	for _, content := range []string{
		"[core]\n\thooksPath = a b \n",
		"\ufeff[Core]\r\n\r\n\tHooksPath = \"a # b\" ; comment\r\n",
		"[branch.Main] remote = origin\n[a][b]\nbare",
		"[user]\nname = J\xfcrgen\n# c:\\\n[core] x = a\\\\b\n",
		"[alias]\nx = \"!f() { \\\n[ -n a.b ] && b; }\"\n",
		`[1a ""]` + "\nb=1\n" + `[a.b "x\y]\""] c=2`,
		"[a\n", "[a]\nb = \"c\n", "[a]\nb = c\\d\n",
	} {
		sameAsGit(t, content)
	}
	_ = flag.Set("rapid.seed", "1")
	piece := rapid.SampledFrom([]string{
		"[a]", `[a "B"]`, "[a", ` "`, "]", "\n", "\n", "\r", " ", "\t", "\nKey = ", "\nk=", "n", "1", ".", `"`, `\`, "#", "=",
	})
	rapid.Check(t, func(t *rapid.T) {
		sameAsGit(t, "[s] k="+strings.Join(rapid.SliceOfN(piece, 2, 12).Draw(t, "pieces"), ""))
	})

	// Git would cut the key short there, and see remote.origin.uploadpack.
	if _, err := parseConfig("sample", "[remote \"origin.uploadpack\x00\"]\nfetch = x\n"); err == nil {
		t.Error("a NUL was accepted")
	}
}

func TestIndexReadsAsGitDoes(t *testing.T) {
	for name, test := range map[string]struct{ init, script string }{
		"version 2": {},
		"version 3": {script: "touch new; git add -N new"},
		"version 4": {script: "touch new; git add -N new; git update-index --index-version 4"},
		"split":     {script: "git update-index --split-index; touch new; git add new"},
		"split, with deletions": {script: `seq 1000 1999 | xargs touch; git add .; git update-index --split-index
			git config splitIndex.maxPercentChange 100; git rm -qf 11* 12* 13* 1507 z; echo x | tee 16* 17* 1900 >1500a; git add .`},
		"no longer split": {script: "git update-index --split-index; git rm -qf b; git update-index --no-split-index"},
		"sha256":          {init: "--object-format=sha256"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := checkout(t, test.init)
			sh(t, dir, `long=$(printf %0200d 0); mkdir -p $long/$long
				touch b bb bbb bbbb bbbbb bbbbbb bbbbbbb bbbbbbbb $long/$long/x z; git add .;`+test.script)
			var got []string
			err := Survey(dir).own.scanIndex(func(entry indexEntry) bool {
				got = append(got, fmt.Sprintf("%o", entry.mode), fmt.Sprintf("%x", entry.hash), "0", string(entry.name))
				return true
			})
			if diff := cmp.Diff(strings.Fields(sh(t, dir, "git ls-files --stage")), got); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

func TestProtectedFollowsIncludesHooksAndSubmodules(t *testing.T) {
	dir := checkout(t)
	sh(t, dir, `git clone -q . ../lib; git submodule -q add ../lib deep/er/lib; git init -q nested
		git worktree add -q ../one; git config --global core.hooksPath .githooks
		git config includeIf.onbranch:never.path ../one.inc; git config -f one.inc include.path two.inc
		ln -s ../../check .git/hooks/pre-commit; rm .gitmodules`)
	got := relative(dir, Survey(dir).Protected())
	for _, want := range []string{
		".git/config", ".git/hooks", ".githooks", "one.inc", "two.inc", "check", "nested/.git/config",
		"deep/er/lib/.git", ".git/modules/deep/er/lib/config", ".git/modules/deep/er/lib/hooks",
		".git/worktrees/one/commondir",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%s is not among %q", want, got)
		}
	}
}

func TestOutsideNeedsAPointerBack(t *testing.T) {
	dir := checkout(t)
	home := filepath.Dir(dir)
	sh(t, dir, `git worktree add -q ../linked; git clone -q . ../lib; git submodule -q add ../lib lib; cd ..
		mkdir copied stolen; cp linked/.git copied/; echo "gitdir: ../project/.git" >stolen/.git
		git init -q redirected; echo ../../project/.git >redirected/.git/commondir
		mkdir -p project/.git/worktrees/inner; cd project/.git/worktrees/inner
		echo "gitdir: ." >.git; echo ../.. >commondir; echo "$PWD/.git" >gitdir`)
	for project, want := range map[string]string{
		"project": "", "linked": dir + "/.git", "project/lib": dir + "/.git/modules/lib",
	} {
		if got, err := Survey(filepath.Join(home, project)).Outside(); got != want || err != nil {
			t.Errorf("%s needs %q, %v; want %q", project, got, err, want)
		}
	}
	for _, project := range []string{"copied", "stolen", "redirected", "project/.git/worktrees/inner"} {
		if _, err := Survey(filepath.Join(home, project)).Outside(); err == nil {
			t.Errorf("the pointer of %s was believed", project)
		}
	}
}

func TestAudit(t *testing.T) {
	for _, test := range []struct{ job, want string }{
		{"echo b >a; git commit -qam b; git gc -q; git worktree add -q w; git init -q new; git clone -q . copy", ""},
		{"git config user.name Other; git remote add origin https://example.org/x", ""},
		{"echo ../x >.git/commondir", ".git/commondir sends git to"},
		{"git init -q new; git -C new config core.fsmonitor x", "new/.git/config sets core.fsmonitor"},
		{"git init -q new; touch new/.git/hooks/post-checkout", "new/.git/hooks/post-checkout is a new"},
		{"git init -q --bare new; git -C new config core.pager x", "new/config sets core.pager"},
		{"git init -q new; echo '[' >>new/.git/config", "new/.git/config cannot be checked"},
		{"git init -q new; rm new/.git/config; mkfifo new/.git/config", "new/.git/config cannot be checked"},
		{"git clone -q . x/y/z; git add x 2>&1", "x/y/z is a repository in the index"},
		{"git clone -q . x/y; git submodule -q add ./x/y x/y; git -C x/y config alias.st '!x'", "x/y/.git/config sets alias.st"},
		{"git config -f .git/config.worktree core.editor x", ".git/config.worktree sets core.editor"},
		{"git config -f absent.inc core.sshCommand x", "absent.inc sets core.sshcommand"},
		{"mkdir .git/rebase-merge; echo exec x >.git/rebase-merge/git-rebase-todo", "git-rebase-todo has a command"},
		{"mkdir .git/rebase-merge; echo ./x >.git/rebase-merge/strategy; touch .git/rebase-merge/git-rebase-todo", "names a program"},
		{"mkdir .git/sequencer; git config -f .git/sequencer/opts options.strategy ./x", "sequencer/opts names a program"},
		{"mkdir .git/sequencer; git config -f .git/sequencer/opts options.strategy ort", ""},
		{"git init -q x/b/c; git -C x/b/c config core.pager x; echo gitdir: ../../x/b/c/.git >trees/one/.git", "c/.git/config sets core.pager"},
		{"git worktree remove trees/one", ""},
		{"echo x >.husky/pre-commit", ".husky/pre-commit is a new"},
	} {
		dir := checkout(t)
		sh(t, dir, `git config include.path ../absent.inc; git config core.hooksPath .husky/_
			mkdir -p .husky/_; touch .husky/_/pre-commit; git worktree add -q trees/one`)
		before := Survey(dir)
		sh(t, dir, test.job)
		got := strings.Join(before.audit(), "\n")
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("after %s\ngot %q, want %q", test.job, got, test.want)
		}
	}
}

func TestAuditCoversRepositoriesWithoutMounts(t *testing.T) {
	dir := checkout(t)
	sh(t, dir, "for n in $(seq 10 29); do mkdir -p r$n/.git; touch r$n/.git/config; done")
	before := Survey(dir)
	if got := relative(dir, before.Protected()); !slices.Contains(got, "r10/.git/config") || slices.Contains(got, "r29/.git/config") {
		t.Fatalf("protected: %q", got)
	}
	sh(t, dir, "git config -f r29/.git/config core.fsmonitor x")
	if got := before.audit(); len(got) != 1 || !strings.Contains(got[0], "r29/.git/config") {
		t.Errorf("Audit = %q", got)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("[core] a = \"b\\\n\"\n[x.y]\nz\n")
	f.Fuzz(func(t *testing.T, content string) {
		settings, _ := parseConfig("config", content)
		for _, s := range settings {
			if !strings.Contains(s.key, ".") {
				t.Errorf("the key %q has no section", s.key)
			}
		}
	})
}

func FuzzIndex(f *testing.F) {
	entry := strings.Repeat("\x00", 62)
	f.Add("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + entry + "a\x00")
	f.Add("DIRC\x00\x00\x00\x04\x00\x00\x00\x02" + entry + "\x00ab\x00" + entry + "\x01c\x00")
	f.Fuzz(func(t *testing.T, index string) {
		_ = scanEntries(strings.NewReader(index), 20, func(entry indexEntry) bool {
			if len(entry.name) > len(index) {
				t.Errorf("a name of %d bytes from an index of %d", len(entry.name), len(index))
			}
			return true
		})
	})
}

func BenchmarkSurvey(b *testing.B) {
	dir := checkout(b)
	sh(b, dir, "mkdir cmd docs internal tests; touch .env.example; git add .")
	for b.Loop() {
		if _, err := Survey(dir).Secrets(nil, nil, nil); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkScanIndexOf100000(b *testing.B) {
	dir := checkout(b)
	sh(b, dir, `seq 100000 | sed "s|.*|100644 $(git hash-object a)\tsrc/file&.go|" | git update-index --index-info`)
	r := Survey(dir).own
	for b.Loop() {
		if err := r.scanIndex(func(indexEntry) bool { return true }); err != nil {
			b.Fatal(err)
		}
	}
}
