package config

import (
	"errors"
	"fmt"
	"slices"

	"sylph-sbx/internal/text"
)

const keyCapsOnly = "caps-only"

// checkCapsOnly keeps a job from losing its sandbox by the word of a project, or
// beside a request for confinement. Keys that hold for every job only give way.
func (l *loader) checkCapsOnly(s *Settings, chosen entry) error {
	if !s.CapsOnly {
		return nil
	}
	on, _ := last(s.inForce, keyCapsOnly)
	for _, e := range append(slices.Clone(s.inForce), &chosen) {
		leadsHere := *e == on || on.origin.profile != "" && e.section == "" && (e.key == keyProfile || e.key == keyExtends)
		if leadsHere && slices.Contains(l.files, File{e.origin.file, LayerProject, FileLoaded}) {
			return text.Hint(e.failed(errors.New("a project's file cannot turn on caps-only")), "type --caps-only, or set it in your own config")
		}
	}
	keys := runKeys(new(Settings))
	for _, e := range s.inForce {
		k := findKey(keys, e.key)
		if e.section != "" || k == nil || k.bare || e.key == "net" && NetMode(e.text) == NetHost {
			continue
		}
		switch confines := k.nest != NestIdle; {
		case e.origin.file == "" || confines && e.origin.profile != "":
			return text.Hint(fmt.Errorf("%s needs a sandbox, and %s has none", e.rule(), on.rule()), "leave one of them out")
		case confines && !slices.Contains(s.Unconfined, e.key):
			s.Unconfined = append(s.Unconfined, e.key)
		}
	}
	return nil
}
