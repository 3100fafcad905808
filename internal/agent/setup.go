package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const (
	setupRule = "your agent set-up"
	// importedDir keeps each document as it was last brought in, to tell the agent's changes from the host's.
	importedDir = ".sylph-imported"
	maxImports  = 5 // deep, as in Claude Code
)

// setup is what the user has set up for a CLI on the host. Files are bound
// read-only at their own paths and linked from the state folder, so that every
// mask holds for them. Settings are copied, without their secrets.
type setup struct {
	home, folder string
	checkouts    []string // those that the agent works on

	linked    []string // below folder
	mounts    []overlay.Mount
	documents map[string]document // by their names in the state folder
	leftOut   []string

	provider provider          // the one that the settings choose
	env      map[string]string // what the settings add to the CLI's environment
}

// hostFolder is where the host's own CLI keeps its set-up.
func (a *Agent) hostFolder() string {
	folder, _ := filepath.Abs(cmp.Or(os.Getenv(a.vendor.folderEnv), filepath.Join(os.Getenv("HOME"), "."+a.Name)))
	return folder
}

func (a *Agent) setup() *setup {
	if a.found == nil {
		a.found = a.readSetup()
	}
	return a.found
}

func (a *Agent) readSetup() *setup {
	s := &setup{home: os.Getenv("HOME"), checkouts: a.checkouts, documents: map[string]document{}}
	if a.vendor == nil {
		return s
	}
	s.folder = a.hostFolder()
	if a.vendor.readSetup(s); a.settings.Bare {
		s = &setup{folder: s.folder, provider: s.provider, env: s.env} // the way to the model stays
	}
	return s
}

// getenv returns a variable as the host's own CLI would have it.
func (a *Agent) getenv(name string) string { return cmp.Or(a.setup().env[name], os.Getenv(name)) }

func (s *setup) empty() bool { return len(s.mounts)+len(s.documents)+len(s.leftOut) == 0 }

func (s *setup) leaveOut(what string) {
	if !slices.Contains(s.leftOut, what) {
		s.leftOut = append(s.leftOut, what)
	}
}

// link brings files and folders below the CLI's folder to the same place in the state folder.
func (s *setup) link(names ...string) {
	for _, name := range names {
		source := filepath.Join(s.folder, name)
		if !s.show(source) {
			continue
		}
		entries, err := os.ReadDir(source)
		if err != nil {
			s.linked = append(s.linked, name)
			s.showImports(source, maxImports)
		}
		// A link for each entry leaves the agent a folder that it can add to.
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				s.linked = append(s.linked, path.Join(name, entry.Name()))
			}
		}
	}
}

// show binds a path, and what the links in it lead to. It reports whether the path exists.
func (s *setup) show(source string) bool {
	if !s.bind(source) {
		return false
	}
	entries, _ := os.ReadDir(source)
	for _, entry := range entries {
		inner := filepath.Join(source, entry.Name())
		if entry.Type() == fs.ModeSymlink {
			s.bind(inner)
		}
		s.hideSecrets(inner)
	}
	return true
}

func (s *setup) bind(source string) bool {
	target, err := filepath.EvalSymlinks(source)
	if err != nil || overlay.Within(target, s.folder) { // as a link to the home is
		return false
	}
	// What lies elsewhere stays below the project and the masks. Blacklist mode masks the CLI's own folder.
	mount := overlay.Mount{Phase: overlay.Base, Kind: overlay.ReadOnly, Source: source, Optional: true, Rule: setupRule}
	if folder, _ := filepath.EvalSymlinks(s.folder); overlay.Within(s.folder, source) && (filepath.Dir(source) == s.folder || overlay.Within(folder, target)) {
		mount.Phase = overlay.Runtime
	}
	shown := func(m overlay.Mount) bool {
		return m.Kind == overlay.ReadOnly && (m.Source == source || source == target && overlay.Within(m.Source, source))
	}
	if !slices.ContainsFunc(s.mounts, shown) {
		s.mounts = append(s.mounts, mount)
	}
	return true
}

// hideSecrets hides the .env of a skill or a plugin, a git config with a token in it,
// and a subagent that has one for an MCP server.
func (s *setup) hideSecrets(entry string) {
	gitConfig := filepath.Join(entry, ".git/config")
	files := []string{filepath.Join(entry, ".env"), filepath.Join(entry, ".env.local")}
	if content, _ := text.ReadFile(gitConfig, maxStateFile); shapes().inText.Match(content) {
		files = append(files, gitConfig)
	}
	if filepath.Base(entry) == ".env" || filepath.Base(filepath.Dir(entry)) == "agents" && hasServerToken(entry) {
		files = []string{entry}
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			s.mounts = append(s.mounts, overlay.Mount{Phase: overlay.User, Kind: overlay.Hide, Source: file, Rule: setupRule})
			s.leaveOut(text.Path(file))
		}
	}
}

// hasServerToken reads a subagent's settings: its TOML, or the front matter of its Markdown.
func hasServerToken(file string) bool {
	content, _ := text.ReadFile(file, maxStateFile)
	settings, _, _ := strings.Cut(string(content), "\n---")
	_, servers, _ := strings.Cut(strings.ReplaceAll(settings, "mcp_servers", "mcpServers"), "mcpServers")
	return shapes().inText.MatchString(servers)
}

// showImports follows the @PATH words of instructions, to prose alone: a job may
// have written an imported file.
func (s *setup) showImports(file string, depth int) {
	if depth == 0 || path.Ext(file) != ".md" {
		return
	}
	content, _ := text.ReadFile(file, maxStateFile)
	for word := range strings.FieldsSeq(string(content)) {
		name, isImport := strings.CutPrefix(strings.TrimRight(word, ".,;:)"), "@")
		imported := s.expand(name)
		if !filepath.IsAbs(imported) {
			imported = filepath.Join(filepath.Dir(file), imported)
		}
		target, err := filepath.EvalSymlinks(imported)
		switch {
		case !isImport || err != nil:
		case path.Ext(target) != ".md":
			s.leaveOut(text.Path(imported))
		case s.bind(imported):
			if below, ok := strings.CutPrefix(imported, s.folder+"/"); ok {
				s.linked = append(s.linked, below)
			}
			s.showImports(imported, depth-1)
		}
	}
}

func (s *setup) expand(word string) string {
	for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
		if below, ok := strings.CutPrefix(word, home); ok {
			return filepath.Join(s.home, below)
		}
	}
	return word
}

// showScripts binds the programs below the home that hooks and MCP servers start.
func (s *setup) showScripts(value any) {
	switch value := value.(type) {
	case document:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if name != "permissions" {
				s.showScripts(value[name])
			}
		}
	case []any:
		for _, item := range value {
			s.showScripts(item)
		}
	case string:
		for _, word := range append(strings.Fields(strings.NewReplacer(`"`, "", `'`, "", ";", " ").Replace(value)), value) {
			file := filepath.Clean(s.expand(word))
			if !filepath.IsAbs(file) || !overlay.Within(s.home, file) && !overlay.Within(s.folder, file) {
				continue
			}
			target, _ := filepath.EvalSymlinks(file) // a job may have put a link to a key there
			isScript := slices.Contains([]string{".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb"}, path.Ext(target))
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && (isScript || info.Mode()&0o100 != 0) {
				s.bind(file)
			}
		}
	}
}

// read returns a document of the host. It is nil if absent or broken.
func (s *setup) read(file string) document {
	data, err := text.ReadFile(file, maxStateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	d, parseErr := parseDocument(file, data)
	if err != nil || parseErr != nil && len(data) > 0 {
		s.leaveOut(text.Path(file) + " (unreadable)")
		return nil
	}
	return d
}

// copy brings a document into the state folder, without its secrets and without some members.
func (s *setup) copy(name string, d document, without ...string) {
	for _, unwanted := range without {
		if _, ok := d[unwanted]; ok {
			delete(d, unwanted)
			s.leaveOut(unwanted)
		}
	}
	if len(d) > 0 {
		s.scrub(d, "")
		s.showScripts(d)
		s.documents[name] = d
	}
}

// install brings the state folder up to date. What the agent has put there stays.
func (s *setup) install(state stateFolder) error {
	const linksName = importedDir + "/links"
	before := strings.FieldsFunc(string(state.read(linksName)), func(r rune) bool { return r == 0 })
	if len(before)+len(s.linked)+len(s.documents) > 0 {
		if err := state.MkdirAll(importedDir, 0o700); err != nil {
			return err
		}
		if err := state.write(linksName, []byte(strings.Join(s.linked, "\x00"))); err != nil {
			return err
		}
	}
	// A name that is taken, or whose folder the agent has replaced, is the agent's.
	for _, name := range before {
		if _, err := state.Readlink(name); err == nil && !slices.Contains(s.linked, name) {
			_ = state.Remove(name)
		}
	}
	for _, name := range s.linked {
		_ = state.MkdirAll(path.Dir(name), 0o700)
		_ = state.Symlink(filepath.Join(s.folder, name), name)
	}
	return s.installDocuments(state)
}

func (s *setup) installDocuments(state stateFolder) error {
	const separator = "%"
	names := slices.Collect(maps.Keys(s.documents))
	earlier, _ := fs.Glob(state.FS(), importedDir+"/*.*")
	for _, record := range earlier {
		names = append(names, strings.ReplaceAll(path.Base(record), separator, "/"))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		record, now := importedDir+"/"+strings.ReplaceAll(name, "/", separator), s.documents[name]
		before, _ := parseDocument(name, state.read(record))
		data, err := formatDocument(name, now)
		if err == nil {
			err = cmp.Or(state.MkdirAll(path.Dir(name), 0o700),
				state.edit(name, func(kept document) { update(kept, before, now) }), state.write(record, data))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
