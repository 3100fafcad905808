package changes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// DiffOptions say what Diff shows.
type DiffOptions struct {
	Stat    bool // a line for each file in place of the patch
	Ignored bool // also the files that git ignores
}

// setUpGit makes a repository that owes nothing to the project's, and that takes
// every file as it is, whatever the attributes say.
const setUpGit = `git init --quiet --template= --object-format="$1"
git config core.protectNTFS false
mkdir $GIT_DIR/info /tmp/empty
echo '* -text -filter -ident -working-tree-encoding !diff' >$GIT_DIR/info/attributes
if [ -f /exclude ]; then cp /exclude $GIT_DIR/info/; fi`

// Diff writes a patch from the project as it is now to what the run made of it.
// Git makes it, in a job that sees both read-only. It returns lines for the user
// about what the patch leaves out. The patch holds the job's text, unfiltered.
func (r *Run) Diff(ctx context.Context, options DiffOptions, w io.Writer) (notes []string, err error) {
	survey := gitdir.Survey(r.Project)
	files := slices.DeleteFunc(slices.Clone(r.Entries), func(e entry) bool {
		return e.Touched || e.Path.inGit() || !hasContent(e.Mode) && !hasContent(e.Host.Mode)
	})
	if slices.ContainsFunc(r.Entries, func(e entry) bool { return e.Path.inGit() }) {
		notes = append(notes, "not shown: changes in .git, such as commits; apply brings them too")
	}
	if len(files) == 0 {
		return notes, nil
	}
	git, err := r.startGit(ctx, survey.Repo())
	if err != nil {
		return nil, err
	}
	defer git.Close()
	if !options.Ignored {
		ignored, err := r.ignored(git, survey, files)
		if err != nil {
			return nil, err
		}
		notes = append(notes, r.notesOnIgnored(files, ignored)...)
		files = slices.DeleteFunc(files, func(e entry) bool { return ignored[e.Path] })
	}
	before, after, stale := r.sides(files)
	if err := git.diff(before, after, options.Stat, w); err != nil {
		return nil, err
	}
	if len(stale) > 0 {
		notes = append(notes, "warning: the job's files would undo the host's own changes to "+text.Some(stale, namesInSummary, text.Path, ", "))
	}
	for line := range strings.Lines(git.stderr.String()) {
		notes = append(notes, "git: "+text.Line(line, 0))
	}
	return notes, nil
}

func (r *Run) notesOnIgnored(files []entry, ignored map[name]bool) (notes []string) {
	var deleted []name
	for _, e := range files {
		if ignored[e.Path] && e.deletesFile() {
			deleted = append(deleted, e.Path)
		}
	}
	if len(ignored) > 0 {
		notes = append(notes, fmt.Sprintf("not shown: %d git-ignored; see them with --ignored", len(ignored)))
	}
	if len(deleted) > 0 {
		notes = append(notes, "warning: of those, apply would delete:"+r.nameDeletions(deleted))
	}
	return notes
}

// sides returns the files that the host and the layer have, and those that the
// host has changed since.
func (r *Run) sides(files []entry) (before, after []name, stale []string) {
	host := newHostTree(r.Project)
	for _, e := range files {
		now := host.lstat(e.Path)
		isStale := r.hostChanged(e, now, false) && !host.has(e, r.upper())
		if isStale {
			stale = append(stale, string(e.Path))
		}
		// Without a side before, git apply refuses the patch. A project that was only copied has no edit.
		edited := e.Raced || now.Size != e.Host.Size || now.Inode == e.Host.Inode && now.Mtime/1e9 != e.Host.Mtime/1e9
		if hasContent(now.Mode) && (!isStale || !edited) {
			before = append(before, e.Path)
		}
		if hasContent(e.Mode) {
			after = append(after, e.Path)
		}
	}
	return before, after, stale
}

func hasContent(m mode) bool { return m.isFile() || m.isLink() }

// ignored goes by the host's rules, so that a job cannot hide a change from the
// patch by adding one.
func (r *Run) ignored(git *gitJob, survey *gitdir.Project, files []entry) (map[name]bool, error) {
	host := newHostTree(r.Project)
	var asked []name
	for _, e := range files {
		// Git refuses a path below a symlink, and reads a leading colon as magic.
		if !slices.ContainsFunc(slices.Collect(e.Path.ancestors()), func(dir name) bool { return host.lstat(dir).Mode.isLink() }) {
			asked = append(asked, "./"+e.Path)
		}
	}
	var answer strings.Builder
	if err := git.sh(asked, &answer, `cd /before; GIT_WORK_TREE=. git check-ignore --no-index -z --stdin || [ $? = 1 ]`); err != nil {
		return nil, err
	}
	ignored := map[name]bool{}
	var matched []string
	for path := range strings.FieldsFuncSeq(answer.String(), func(r rune) bool { return r == 0 }) {
		ignored[name(strings.TrimPrefix(path, "./"))] = true
		matched = append(matched, name(path).in(r.Project))
	}
	for _, path := range survey.Tracked(matched) {
		delete(ignored, name(strings.TrimPrefix(path, r.Project+"/")))
	}
	return ignored, nil
}

type gitJob struct {
	*job.Job
	stderr bytes.Buffer
}

func (r *Run) startGit(ctx context.Context, repo gitdir.Repo) (*gitJob, error) {
	bind := func(source, dest string) overlay.Mount {
		return overlay.Mount{Phase: overlay.Work, Kind: overlay.ReadOnly, Source: source, Dest: dest, Rule: "the run " + r.Name}
	}
	own := []overlay.Mount{bind(r.Project, "/before"), bind(r.upper(), "/after")}
	if plain, _ := overlay.Resolve(repo.Exclude); plain == repo.Exclude && lstat(plain).Mode.isFile() {
		own = append(own, bind(plain, "/exclude"))
	}
	planned, err := policy.Resolve(policy.Request{
		Purpose: policy.Helper, Host: host.Read(), Dirs: r.dirs, Argv: []string{"git"}, Own: own,
	})
	if err != nil {
		return nil, err
	}
	started, err := job.Start(ctx, planned, job.Print(os.Stderr, true))
	if err != nil {
		return nil, err
	}
	git, format := &gitJob{Job: started}, "sha1"
	if repo.SHA256 {
		format = "sha256"
	}
	if err := git.sh(nil, io.Discard, setUpGit, format); err != nil {
		git.Close()
		return nil, err
	}
	return git, nil
}

func (g *gitJob) diff(before, after []name, stat bool, w io.Writer) error {
	const store = `cd /$1; export GIT_WORK_TREE=. GIT_INDEX_FILE=/tmp/$1.index
git update-index --add -z --stdin; git write-tree >/tmp/$1`
	for side, files := range map[string][]name{"before": before, "after": after} {
		if err := g.sh(files, io.Discard, store, side); err != nil {
			return err
		}
	}
	format := "--binary"
	if stat {
		format = "--stat=80"
	}
	return g.sh(nil, w, `cd /tmp/empty; git diff-tree -r --find-renames "$1" $(cat /tmp/before /tmp/after)`, format)
}

// sh runs a script with a list of paths on its standard input.
func (g *gitJob) sh(paths []name, stdout io.Writer, script string, args ...string) error {
	var list bytes.Buffer
	for _, path := range paths {
		list.WriteString(string(path) + "\x00")
	}
	process, err := g.Exec(job.Command{
		Argv: append([]string{"sh", "-ec", script, "diff"}, args...), Env: []string{"GIT_DIR=/tmp/git"},
		Stdin: &list, Stdout: stdout, Stderr: &g.stderr,
	})
	if err != nil {
		return err
	}
	if end := process.Wait(); end.ExitCode != 0 {
		return errors.New("git cannot make the patch: " + cmp.Or(text.Line(g.stderr.String(), 400), end.Detail, string(end.Cause)))
	}
	return nil
}
