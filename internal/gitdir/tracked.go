package gitdir

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"sylph-sbx/overlay"
)

// Tracked returns those of the absolute paths that are in an index.
func (p *Project) Tracked(files []string) []string {
	return slices.Collect(maps.Keys(p.staged(files)))
}

// staged returns the hash and flag of each file that its checkout has in the index.
func (p *Project) staged(files []string) map[string]indexEntry {
	wanted, last := map[*repo]map[string]bool{}, map[*repo]string{}
	for _, file := range files {
		if r := p.checkoutOf(file); r != nil {
			name := strings.TrimPrefix(file, r.top+"/")
			if wanted[r] == nil {
				wanted[r] = map[string]bool{}
			}
			wanted[r][name], last[r] = true, max(last[r], name)
		}
	}
	entries := map[string]indexEntry{}
	for r, names := range wanted {
		last := last[r]
		// What a broken index does not list counts as untracked.
		_ = r.scanIndex(func(entry indexEntry) bool {
			if names[string(entry.name)] {
				delete(names, string(entry.name))
				entries[r.top+"/"+string(entry.name)] = indexEntry{hash: bytes.Clone(entry.hash), passedOver: entry.passedOver}
			}
			return string(entry.name) < last
		})
	}
	return entries
}

// checkoutOf returns the innermost checkout that holds file, or nil.
func (p *Project) checkoutOf(file string) *repo {
	var found *repo
	for _, r := range p.repos {
		if overlay.Within(r.top, file) && (found == nil || len(r.top) > len(found.top)) {
			found = r
		}
	}
	return found
}
