package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
)

func expandHome(path string) (string, error) {
	if strings.HasPrefix(path, "$") {
		return "", fmt.Errorf("%q: variables are not expanded in paths; write ~ for the home folder", text.Line(path, 60))
	}
	if !strings.HasPrefix(path, "~") {
		return path, nil
	}
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return "", fmt.Errorf("%q: ~ is expanded only before a slash; write the path in full", text.Line(path, 60))
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, path[1:]), err
}

// parsePath leaves a file's relative path relative, for only policy knows the project.
func parsePath(e entry) (Path, error) {
	optional := false
	if e.origin.file != "" {
		e.text, optional = strings.CutPrefix(e.text, "-")
	}
	path, err := parseText(e)
	if err != nil {
		return Path{}, err
	}
	// A mask with a stray blank would hide nothing, and say nothing.
	if e.origin.file != "" && path != strings.TrimSpace(path) {
		return Path{}, errors.New("the path starts or ends with a blank; remove it, or add a / at the end if it is meant")
	}
	if path, err = expandHome(path); err != nil {
		return Path{}, err
	}
	if e.origin.file == "" && !filepath.IsAbs(path) {
		path = filepath.Join(e.origin.dir, path)
	}
	return Path{Path: filepath.Clean(path), Optional: optional, Origin: e.rule()}, nil
}

// parseHidden refuses several paths that are written as one. An absent path is no
// fault in a mask, so it would hide nothing and say nothing.
func parseHidden(e entry) (Path, error) {
	path, err := parsePath(e)
	exists := func(name string) bool {
		name, _ = expandHome(name)
		if !filepath.IsAbs(name) {
			name = filepath.Join(e.origin.dir, name)
		}
		_, err := os.Lstat(name)
		return err == nil
	}
	if err != nil || !strings.ContainsAny(e.text, `,;: "'[`) || exists(path.Path) {
		return path, err
	}
	plain := strings.NewReplacer("[,]", "", "[;]", "", "[:]", "", "[ ]", "").Replace(e.text)
	words := strings.Fields(plain)
	listed := len(words) > 1 && (slices.ContainsFunc(words, exists) ||
		slices.ContainsFunc(words[1:], func(word string) bool { return strings.ContainsAny(word[:1], "~/*.$") }))
	joined := slices.ContainsFunc([]string{",", ";", ":/", ":~", "[~", "[/", `"`, "'~", "'/"}, func(sign string) bool {
		return strings.Contains(plain, sign)
	})
	if listed || joined {
		return path, text.Hint(fmt.Errorf("%q reads like a list, and no file has that name", text.Line(e.text, 60)),
			`give each path its own item, as in ["~/a", "~/b"]; a comma or blank of a name may stand in brackets: [,]`)
	}
	return path, nil
}

func parseRequiredPath(e entry) (string, error) {
	path, err := parsePath(e)
	if path.Optional {
		return "", errors.New("this path cannot be optional; remove the leading -")
	}
	return path.Path, err
}

// parseFixedPath is for files that must be the same in every project.
func parseFixedPath(e entry) (string, error) {
	path, err := parseRequiredPath(e)
	if err == nil && !filepath.IsAbs(path) {
		// It may be a token, pasted where its file belongs.
		return "", errors.New("the path must be absolute or start with ~/")
	}
	return path, err
}

func parseProjectPath(e entry) (string, error) {
	path, err := parseRequiredPath(e)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	return filepath.Join(e.origin.dir, path), nil
}

// parseWorkPath reads a path in a session's work tree, which does not exist yet.
func parseWorkPath(e entry) (string, error) {
	path, err := parseText(e)
	if path = filepath.Clean(path); err == nil && (!filepath.IsLocal(path) || path == "." || strings.Contains(path, "\n")) {
		err = fmt.Errorf("%q is no relative path below the folder in which the agent starts", e.text)
	}
	return path, err
}

func parseHomeText(e entry) (string, error) {
	dir, err := parseText(e)
	if err != nil {
		return "", err
	}
	return expandHome(dir)
}

func parseDest(dest string) (string, error) {
	path, err := parseHomeText(entry{text: dest})
	if err != nil || !filepath.IsAbs(path) {
		return "", notA(dest, "a place in the sandbox; write an absolute path")
	}
	if _, options, found := strings.Cut(path, ":"); found { // such as Docker's :z
		return "", fmt.Errorf("a mount takes no options; leave out %q", ":"+text.Line(options, 40))
	}
	return filepath.Clean(path), nil
}

// parseBind splits at the last colon that an absolute path follows, so a
// source may have colons in its name.
func parseBind(e entry) (Bind, error) {
	if strings.HasSuffix(e.text, ":ro") || strings.HasSuffix(e.text, ":rw") {
		return Bind{}, errors.New("leave out the :ro or :rw at the end; the choice of ro or rw says it")
	}
	var dest string
	if i := max(strings.LastIndex(e.text, ":/"), strings.LastIndex(e.text, ":~")); i >= 0 {
		var err error
		if dest, err = parseDest(e.text[i+1:]); err != nil {
			return Bind{}, err
		}
		e.text = e.text[:i]
	}
	source, err := parsePath(e)
	return Bind{
		Source: source.Path, Dest: dest, Optional: source.Optional, Origin: source.Origin, Flag: e.origin.file == "",
	}, err
}

func parseWritableBind(e entry) (Bind, error) {
	bind, err := parseBind(e)
	bind.Writable = true
	return bind, err
}

func parseWorkspace(e entry) (volume Volume, err error) {
	name, dest, placed := strings.Cut(e.text, ":")
	if strings.ContainsAny(name, "/~") || name == "." {
		return Volume{}, notA(name, "a volume's name; for a host folder use rw or ro")
	}
	if volume.Name, err = parseName(entry{text: name}); err == nil && placed {
		volume.Dest, err = parseDest(dest)
	}
	return volume, err
}

func parseVolume(e entry) (Volume, error) {
	written := e.text
	var readOnly bool
	e.text, readOnly = strings.CutSuffix(strings.TrimSuffix(e.text, ":rw"), ":ro")
	name, _, _ := strings.Cut(e.text, ":")
	e.text = strings.ReplaceAll(name, perProject, strings.Repeat("p", maxProjectKey)) + e.text[len(name):]
	volume, err := parseWorkspace(e)
	if err == nil && volume.Dest == "" {
		err = notA(written, "NAME:DEST; write one such as cache:/cache")
	}
	volume.Name, volume.ReadOnly = strings.TrimSpace(name), readOnly
	return volume, err
}
