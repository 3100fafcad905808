package gitdir

import (
	"fmt"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// maxWarnings keeps a flood of findings from pushing the run off the screen.
const maxWarnings = 20

// hazard is something in a file that can make git run a program. detail tells
// two states of it apart; it may be secret, so it is never shown.
type hazard struct{ file, what, detail string }

// audit surveys the project again, and describes each new way in which the
// host's git could be made to run a program. Each line starts with the file.
func (p *Project) audit() []string {
	now := Survey(p.dir)
	for _, old := range p.repos { // a worktree's .git file may now lead elsewhere
		if p.isInnerWorktree(old) {
			now.addCheckout(old.top)
		}
	}
	for _, r := range now.repos {
		unchanged := func(old *repo) bool { return old.dir == r.dir && old.tracking == r.tracking }
		if r.top != "" && !slices.ContainsFunc(p.repos, unchanged) {
			now.addUnlisted(r)
		}
	}
	var lines []string
	for h := range now.hazards {
		if !p.hazards[h] {
			lines = append(lines, text.Path(filepath.Clean(h.file))+" "+h.what)
		}
	}
	return unique(lines)
}

// addUnlisted notes the repositories that `git status` enters because they are
// in r's index, but that no survey finds.
func (p *Project) addUnlisted(r *repo) {
	err := r.scanIndex(func(entry indexEntry) bool {
		if entry.mode&0o170000 != modeGitlink {
			return true
		}
		dir := resolve(filepath.Join(r.top, string(entry.name)))
		if overlay.Within(p.dir, dir) && !slices.Contains(p.folders, dir) {
			p.hazards[hazard{file: dir, what: "is a repository in the index but not .gitmodules: unchecked"}] = true
		}
		return true
	})
	p.failed(filepath.Join(r.dir, "index"), err)
}

// Warnings returns the audit as lines for the user.
func (p *Project) Warnings() []string {
	lines := p.audit()
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - maxWarnings; more > 1 {
		lines = append(lines[:maxWarnings], fmt.Sprintf("and %d more of the kind", more))
	}
	return append(lines, "that is new; look before git on the host runs code from it")
}
