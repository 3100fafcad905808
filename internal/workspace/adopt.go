package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// These mark a commit that seal made, in common.sh.
const (
	madeUpAuthor  = "author sylph-sbx <sylph-sbx@localhost> "
	madeUpSubject = "Add uncommitted changes"
)

// adoption makes an agent's commits what they would be had they been made in the
// checkout: files pass its filters, and uncommitted changes get its identity.
type adoption struct {
	target
	to       Delivery
	filters  []string
	scratch  string
	stored   map[string]bool // the base's files, which have passed the filters
	filtered map[blob]string // the id of each file that has since
	commits  map[string]string
}

type blob struct{ mode, id, path string }

// adopt returns the commit that stands for each of own, in which parents come first.
func (t target) adopt(own []string, base string, to Delivery) (map[string]string, error) {
	a := adoption{t, to, t.ownFilters(), "", map[string]bool{}, map[blob]string{}, map[string]string{}}
	if len(a.filters) > 0 {
		scratch, err := os.MkdirTemp("", "sylph-sbx-index-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch) //nolint:errcheck // it holds no content
		a.scratch = scratch
		a.env = append(slices.Clip(a.env), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))
		files, _ := a.files(base) // there may be no base
		for _, file := range files {
			a.stored[file.id] = true
		}
	}
	for _, commit := range own {
		if err := a.rewrite(commit); err != nil {
			return nil, err
		}
	}
	return a.commits, nil
}

func (a *adoption) rewrite(commit string) error {
	raw, err := a.git("cat-file", "commit", commit)
	if err != nil {
		return err
	}
	header, message, _ := strings.Cut(raw, "\n\n")
	var lines []string
	changed := false
	for line := range strings.SplitSeq(header, "\n") {
		key, value, _ := strings.Cut(line, " ")
		switch key {
		case "tree":
			value, err = a.filterTree(commit, value)
		case "parent":
			value = cmp.Or(a.commits[value], value)
		case "author", "committer":
			if strings.Contains(header, "\n"+madeUpAuthor) {
				value, message = a.identity(key, value), strings.Replace(message, madeUpSubject, a.to.Subject, 1)
			}
		case "encoding":
		default:
			continue // a signature would no longer hold
		}
		if err != nil {
			return err
		}
		lines, changed = append(lines, key+" "+value), changed || key+" "+value != line
	}
	if changed {
		a.commits[commit], err = a.feed(strings.NewReader(strings.Join(lines, "\n")+"\n\n"+message+"\n"),
			"hash-object", "-w", "-t", "commit", "--stdin")
	}
	return err
}

// identity returns the checkout's author or committer, or else the one given.
func (a *adoption) identity(role, given string) string {
	own, _ := a.git("var", "GIT_"+strings.ToUpper(role)+"_IDENT")
	person, _, _ := strings.Cut(cmp.Or(own, given), "> ")
	return fmt.Sprintf("%s> %d %s", person, a.to.Time.Unix(), a.to.Time.Local().Format("-0700"))
}

func (a *adoption) files(commit string) (files []blob, err error) {
	list, err := a.git("ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit)
	for line := range strings.FieldsFuncSeq(list, isNUL) {
		about, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); strings.HasPrefix(about, "100") {
			files = append(files, blob{fields[0], fields[2], path})
		}
	}
	return files, err
}

// filterTree passes what a commit has changed through the filters.
func (a *adoption) filterTree(commit, tree string) (string, error) {
	if len(a.filters) == 0 {
		return tree, nil
	}
	files, err := a.files(commit)
	if err != nil {
		return "", err
	}
	filtered, err := a.filteredPaths(commit)
	if err != nil {
		return "", err
	}
	var changes strings.Builder
	for _, file := range files {
		if filtered[file.path] != "" && !a.stored[file.id] && a.filtered[file] == "" {
			if a.filtered[file], err = a.clean(file, filtered[file.path]); err != nil {
				return "", fmt.Errorf("the checkout's filter fails on %q: %w", file.path, err)
			}
		}
		if id := a.filtered[file]; id != "" {
			fmt.Fprintf(&changes, "%s %s\t%s\x00", file.mode, id, file.path)
		}
	}
	if changes.Len() == 0 {
		return tree, nil
	}
	if _, err := a.git("read-tree", commit); err != nil {
		return "", err
	}
	if _, err := a.feed(strings.NewReader(changes.String()), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return a.git("write-tree")
}

// filteredPaths returns which of the filters each path has that a commit
// changes. For a folder that the checkout lacks, the commit's own attributes count.
func (a *adoption) filteredPaths(commit string) (map[string]string, error) {
	changed, err := a.git("diff-tree", "-r", "-z", "-c", "--root", "--no-commit-id", "--name-only", commit)
	if err == nil {
		_, err = a.git("read-tree", commit)
	}
	if err != nil {
		return nil, err
	}
	answer, err := a.feed(strings.NewReader(changed), "check-attr", "-z", "--stdin", "filter")
	paths := map[string]string{}
	for fields := range slices.Chunk(strings.Split(answer, "\x00"), 3) {
		if len(fields) == 3 && slices.Contains(a.filters, fields[2]) {
			paths[fields[0]] = fields[2]
		}
	}
	return paths, err
}

// clean streams a file through its filter, which must not fail.
func (a *adoption) clean(file blob, filter string) (string, error) {
	attributes := filepath.Join(a.scratch, "attributes")
	if err := os.WriteFile(attributes, []byte("* filter="+filter+"\n"), 0o600); err != nil {
		return "", err
	}
	read := a.command("cat-file", "blob", file.id)
	content, err := read.StdoutPipe()
	if err = cmp.Or(err, read.Start()); err != nil {
		return "", err
	}
	id, err := a.feed(content, "-c", "filter."+filter+".required=true", "-c", "core.attributesFile="+attributes,
		"hash-object", "-w", "--stdin", "--path", file.path)
	content.Close()
	return id, cmp.Or(err, read.Wait())
}
