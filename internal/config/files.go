package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
)

// ProjectFile is the name of a project's own config.
const ProjectFile = ".sylph-sbx.toml"

const maxFileSize = 1 << 20

// Dir returns the folder of the user's config and pipelines.
func Dir() (string, error) {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot place the config: %w; set HOME or XDG_CONFIG_HOME", err)
		}
		base = filepath.Join(home, ".config")
	}
	return filepath.Join(base, "sylph-sbx"), nil
}

// MainFile returns the path of the user's config.
func MainFile() (string, error) {
	dir, err := Dir()
	return filepath.Join(dir, "config.toml"), err
}

func (l *loader) readLayers(request Request) error {
	for _, flag := range request.Flags {
		e, err := l.schema.flagEntry(flag, request.Dir)
		if err != nil {
			return err
		}
		l.flags = append(l.flags, e)
	}
	path, err := MainFile()
	if err != nil {
		return err
	}
	// Each flag has been parsed once, so none fails here.
	project := request.Project
	if e, ok := last(l.flags, keyProject); ok {
		bind, _ := parseBind(e)
		project = bind.Source
	}
	l.dir = cmp.Or(project, request.Dir)
	off, _ := last(l.flags, keyNoConfig)
	noConfig, _ := parseBool(off)
	named, isNamed := last(l.flags, keyConfig)

	if noConfig || isNamed {
		l.noteSkipped(path)
	}
	switch {
	case noConfig && isNamed:
		return errors.New("--config and --no-config exclude each other; give one")
	case isNamed:
		path, _ = parseFixedPath(named)
		if _, err := os.Stat(path); err != nil {
			return named.failed(err)
		}
	}
	if !noConfig {
		if err := l.readConfig(path); err != nil {
			return err
		}
	}
	if project == "" {
		return nil
	}
	return l.readProject(filepath.Join(project, ProjectFile), noConfig)
}

// noteSkipped reads the usual files although this job does not use them, so that
// they and what they name stay guarded. A fault in them is not its concern.
func (l *loader) noteSkipped(path string) {
	usual := loader{schema: l.schema, dir: l.dir}
	_ = usual.readConfig(path)
	l.skipped.add(usual.document)
	for _, file := range usual.files {
		file.State = FileSkipped
		l.files = append(l.files, file)
	}
}

func (l *loader) readConfig(path string) error {
	if err := l.read(path, LayerConfig); err != nil {
		return err
	}
	extra, ok := last(l.entries, keyExtra)
	if !ok {
		return nil
	}
	path, err := parseFixedPath(extra)
	if err != nil {
		return err
	}
	return l.read(path, LayerExtra)
}

func (l *loader) read(path string, layer Layer) error {
	data, err := text.ReadFile(path, maxFileSize)
	if !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, l.use(File{path, layer, FileLoaded}, data))
	}
	l.files = append(l.files, File{path, layer, FileAbsent})
	// A checkout that moved must not quietly take never-mount with it.
	if target, err := os.Readlink(path); err == nil && layer == LayerConfig {
		return fmt.Errorf("%s is a link to %s, which does not exist; mend or remove the link",
			text.Path(path), text.Path(target))
	}
	return nil
}

func (l *loader) use(file File, data []byte) error {
	l.files = append(l.files, file)
	doc, err := decode(file, data, l.dir, l.schema)
	l.add(doc)
	return err
}

// readProject parses the file only if the user trusts these very bytes. One that
// was trusted may have set limits, so without it no job starts.
func (l *loader) readProject(path string, skip bool) error {
	dirs, err := store.Locate()
	if err != nil {
		return err
	}
	data, err := readProjectFile(path)
	absent := errors.Is(err, fs.ErrNotExist)
	if err == nil {
		err = dirs.CheckTrust(path, data)
	}
	file := File{path, LayerProject, FileUntrusted}
	switch {
	case err == nil && !skip:
		return l.use(File{path, LayerProject, FileLoaded}, data)
	case err == nil:
		file.State = FileSkipped
		doc, _ := decode(file, data, l.dir, l.schema)
		l.skipped.add(doc)
	case skip:
	case !dirs.WasTrusted(path):
		if !absent {
			l.notices = append(l.notices, fmt.Sprintf("ignoring %s: %v; read it, then run: sylph-sbx trust", text.Path(path), err))
		}
	case absent:
		l.refusal = text.Hint(fmt.Errorf("%s is gone, and its limits with it", text.Path(path)),
			"bring it back, or run: sylph-sbx trust --revoke")
	default:
		l.refusal = text.Hint(fmt.Errorf("%s cannot count: %w", text.Path(path), err),
			"read it, then run: sylph-sbx trust; to go on without it: sylph-sbx trust --revoke")
	}
	if absent {
		file.State = FileAbsent
	}
	l.files = append(l.files, file)
	return nil
}

// readProjectFile does not open a pipe or a device that a job left there.
func readProjectFile(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return untrusted.ReadFile(untrusted.NoFollow, path, maxFileSize)
}

// Trust makes the project's file count, as it is now, and returns what it sets.
func Trust(dirs store.Dirs, project string) ([]Value, error) {
	file := File{filepath.Join(project, ProjectFile), LayerProject, FileLoaded}
	data, err := readProjectFile(file.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s to trust", text.Path(file.Path))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot trust %s: %w", text.Path(file.Path), err)
	}
	scratch := newSchema(new(Settings))
	doc, err := decode(file, data, project, scratch)
	if err != nil {
		return nil, err
	}
	return scratch.describeDocument(doc), dirs.Trust(file.Path, data)
}
