package policy

import (
	"os"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// Verdict is what a job may do with a path of the host, at one place.
type Verdict struct {
	Path   string `json:"path"`
	Dest   string `json:"dest,omitempty"`
	Access string `json:"access"` // hidden, read-only, writable or copy-on-write
	Rule   string `json:"rule"`
}

// Explain returns a verdict for each place where view shows an absolute path, or
// one that says why it does not.
func Explain(spec *job.Spec, view *overlay.View, path string) ([]Verdict, error) {
	path, err := overlay.Resolve(path)
	if err != nil {
		return nil, err
	}
	var verdicts []Verdict
	for _, dest := range view.Places(path) {
		if top := view.At(dest); !leftOutOfCopy(top, dest) {
			verdicts = append(verdicts, Verdict{Path: path, Dest: dest, Access: access(top.Kind), Rule: top.Rule})
		}
	}
	if len(verdicts) > 0 {
		return verdicts, nil
	}
	hidden := Verdict{Path: path, Access: access(overlay.Hide), Rule: "no rule lets it in; --ro " + text.Path(path) + " would"}
	if top := view.At(path); top.Kind == overlay.Tmpfs || top.Kind == overlay.Proc || top.Kind == overlay.Dev {
		hidden.Rule = "the job has its own " + text.Path(top.Dest) + ", and " + hidden.Rule
	}
	for _, m := range spec.Mounts {
		if guarded, _ := overlay.Resolve(m.Source); m.Kind == overlay.Hide && overlay.Within(guarded, path) {
			hidden.Rule = m.Rule
		}
	}
	return []Verdict{hidden}, nil
}

func leftOutOfCopy(top overlay.Mount, dest string) bool {
	if top.CopyOf == "" || top.Kind != overlay.ReadOnly {
		return false
	}
	_, err := os.Lstat(top.Source + dest[len(top.Dest):])
	return err != nil
}

func access(kind overlay.Kind) string {
	switch kind {
	case overlay.Writable, overlay.Device:
		return "writable"
	case overlay.Layered, overlay.File:
		return "copy-on-write"
	case overlay.Hide:
		return "hidden"
	}
	return "read-only"
}
