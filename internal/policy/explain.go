package policy

import (
	"path/filepath"
	"slices"

	"sylph-sbx/internal/plan"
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

// Explain returns a verdict for each place where view shows an absolute path of
// the host, and for what else the job has under that name. If there is none, it
// returns one that says why.
func Explain(spec *plan.Spec, view *overlay.View, path string) ([]Verdict, error) {
	path, err := spec.Host.Resolve(path)
	if err != nil {
		return nil, err
	}
	var verdicts []Verdict
	for _, dest := range view.Places(path) {
		if top := view.At(dest); view.Has(dest) || top.CopyOf == "" || top.Kind != overlay.ReadOnly {
			verdicts = append(verdicts, Verdict{Path: path, Dest: dest, Access: access(top.Kind), Rule: top.Rule})
		}
	}
	inside := otherAt(view, path)
	if _, absent := spec.Host.Lstat(path); len(verdicts) == 0 && (absent == nil || inside == nil) {
		verdicts = []Verdict{{Path: path, Access: access(overlay.Hide), Rule: whyHidden(spec, view, path)}}
	}
	return append(verdicts, inside...), nil
}

// otherAt judges what a bind from elsewhere on the host shows at dest, if one does.
func otherAt(view *overlay.View, dest string) []Verdict {
	top := view.At(dest)
	if top.Kind == overlay.Tmpfs || top.CopyOf != "" || top.Source == "" || top.Source == top.Dest {
		return nil
	}
	return []Verdict{{Path: filepath.Join(top.Source, dest[len(top.Dest):]), Dest: dest, Access: access(top.Kind), Rule: top.Rule}}
}

func whyHidden(spec *plan.Spec, view *overlay.View, path string) string {
	for _, m := range slices.Backward(spec.Mounts) {
		if guarded, _ := spec.Host.Resolve(m.Source); m.Kind == overlay.Hide && overlay.Within(guarded, path) {
			return m.Rule
		}
	}
	switch top := view.At(path); {
	case path == "/" || top.Kind == overlay.Proc || overlay.Within(path, binDir) || overlay.Within(filepath.Dir(binDir), path):
		return "the job has its own " + text.Path(top.Dest)
	case top.Kind == overlay.Tmpfs || top.Kind == overlay.Dev:
		return "the job has its own " + text.Path(top.Dest) + "; --ro would let it in"
	}
	return "no rule lets it in; --ro would"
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
