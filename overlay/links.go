package overlay

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
)

// maxLinks is the kernel's own limit for one path.
const maxLinks = 40

type link struct{ path, target string }

// follow resolves path one name at a time, and returns the links that it
// crossed. readlink returns "" for what is no link, or absent.
func follow(path string, readlink func(string) string) (string, []link, error) {
	var links []link
	resolved := "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target := ""
		if len(next) > len(resolved) {
			target = readlink(next)
		}
		if target == "" {
			resolved = next
			continue
		}
		if links = append(links, link{next, target}); len(links) > maxLinks {
			return "", nil, fmt.Errorf("%s leads through a loop of symlinks", text.Path(path))
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, links, nil
}

// remembering returns link with a memory, for paths that share their folders.
func (h Host) remembering() func(string) string {
	known := make(map[string]string, 56)
	return func(path string) string {
		target, asked := known[path]
		if !asked {
			target = h.link(path)
			known[path] = target
		}
		return target
	}
}

// Resolve returns a host path without its symlinks. It refuses a path that
// crosses a symlink in one of the untrusted folders, where a job may have put it.
// The path need not exist.
func (h Host) Resolve(path string, untrusted ...string) (string, error) {
	resolved, links, err := follow(path, h.link)
	if err != nil {
		return "", err
	}
	return resolved, checkLinks(links, untrusted)
}

// Links returns a host path without its symlinks, and the places of those that
// it crosses. Whoever can replace one of them decides where the path leads.
func (h Host) Links(path string) (resolved string, places []string, err error) {
	resolved, links, err := follow(path, h.link)
	for _, l := range links {
		places = append(places, l.path)
	}
	return resolved, places, err
}

func checkLinks(links []link, untrusted []string) error {
	for _, l := range links {
		if below(untrusted, l.path) {
			return plantedLink(l)
		}
	}
	return nil
}

func below(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir != path && Within(dir, path) })
}

func plantedLink(l link) error {
	return text.Hint(fmt.Errorf("%s is a symlink to %s, in a folder that jobs can write",
		text.Path(l.path), text.Path(l.target)),
		"if you made that link, name its target; if not, remove it")
}

// resolveSources takes the symlinks out of every source, and parts the guards
// from the mounts. Guards are sorted so that a wide one is placed first.
func (v *View) resolveSources(mounts []Mount) (shown, guards []Mount, err error) {
	var crossed []Mount
	shown = make([]Mount, 0, len(mounts)+len(mounts)/2) // with room for links
	known := v.host.remembering()
	for _, m := range mounts {
		if err := m.check(); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", m.Rule, err)
		}
		links, err := m.resolveSource(v.host, known)
		if m.Optional && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", m.Rule, err)
		}
		if m.isGuard() {
			guards = append(guards, m)
			continue
		}
		if m.Kind == Writable {
			v.untrusted = append(v.untrusted, m.Source)
		}
		for _, l := range links {
			again := Mount{Phase: m.Phase, Kind: Symlink, Source: l.target, Dest: l.path, Rule: m.Rule}
			if m.isBind() {
				crossed = append(crossed, again)
			}
			if m.Dest == "" {
				shown = append(shown, again)
			}
		}
		m.Dest = filepath.Clean(cmp.Or(m.Dest, m.Source))
		shown = append(shown, m)
	}
	for _, l := range crossed {
		if below(v.untrusted, l.Dest) {
			return nil, nil, fmt.Errorf("%s: %w", l.Rule, plantedLink(link{l.Dest, l.Source}))
		}
	}
	slices.SortFunc(guards, func(a, b Mount) int {
		return cmp.Or(cmp.Compare(depth(a.Source), depth(b.Source)), cmp.Compare(b.Kind, a.Kind), inOrder(b, a))
	})
	return shown, guards, nil
}

// resolveSource rewrites Source and CopyOf, and returns the links on the way to Source.
func (m *Mount) resolveSource(host Host, known func(string) string) (links []link, err error) {
	if m.CopyOf != "" {
		if m.CopyOf, _, err = follow(m.CopyOf, known); err != nil {
			return nil, err
		}
	}
	if m.Source == "" || m.Kind == Symlink {
		return nil, nil
	}
	named := m.Source
	if m.Source, links, err = follow(named, known); err != nil || m.isGuard() || !m.isBind() {
		return links, err
	}
	if _, err := host.Lstat(m.Source); err != nil {
		return nil, fmt.Errorf("%s: %w", text.Path(named), errors.Unwrap(err))
	}
	return links, nil
}

func (m *Mount) check() error {
	paths := []string{cmp.Or(m.Dest, m.Source)}
	switch {
	case m.Kind == Layered:
		paths = append(append(paths, m.Source, m.Upper, m.Scratch), m.Between...)
	case m.isBind() || m.isGuard():
		paths = append(paths, m.Source)
	case m.Kind == Tmpfs && m.Size <= 0:
		return fmt.Errorf("the tmpfs at %s has no size", text.Path(m.Dest))
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) || strings.ContainsRune(path+m.Source, 0) {
			return fmt.Errorf("%q is no absolute path", path)
		}
	}
	dest := filepath.Clean(paths[0])
	if m.Phase == User && !m.isGuard() && (dest == "/" || Within("/proc", dest)) {
		return fmt.Errorf("a mount at %s would cover the sandbox's own /proc; give it another destination",
			text.Path(dest))
	}
	return nil
}

// resolveDest follows the links that the view has so far. Bubblewrap would
// refuse them, or follow them on the host.
func (v *View) resolveDest(m *Mount) (string, error) {
	var planted error
	dest, _, err := follow(m.Dest, func(path string) string {
		if m.Kind == Symlink && path == m.Dest {
			return ""
		}
		file, ok := v.backing(path)
		if !ok {
			return v.ownLink(path)
		}
		target := v.host.link(file)
		if target != "" && planted == nil && (below(v.untrusted, file) || v.At(path).Kind == Layered) {
			planted = plantedLink(link{file, target})
		}
		return target
	})
	if err := cmp.Or(planted, err); err != nil {
		return "", fmt.Errorf("%s: cannot mount at %s: %w", m.Rule, text.Path(m.Dest), err)
	}
	return dest, nil
}

func (v *View) ownLink(path string) string {
	for i := range v.mounts {
		if s := &v.mounts[i]; s.Kind == Symlink && s.Dest == path {
			return s.Source
		}
	}
	return ""
}
