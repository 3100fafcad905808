package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
	"sylph-sbx/internal/workspace"
)

const workspaceDest = "/workspace"

// AgentFor returns the agent that is spawned for a request that may name none.
func AgentFor(named string, settings *config.Settings) string {
	return cmp.Or(named, settings.Session.Agent, agent.Default)
}

// Request asks for a new session.
type Request struct {
	Config    config.Request // the name, prompt and repos are among its flags
	Agent     string         // empty: the config's default
	Args      []string       // for its CLI
	Afterword string         // follows the brief, be that a prompt or a file
	Terminal  bool           // the caller has one, so the session may be interactive
	Shares    []Share
	From      string       // if not empty, the session whose work its clones start with
	Group     *Group       // may be nil
	Notice    func(string) // may be nil
}

func (r Request) order() order {
	l := Launch{
		Dir: r.Config.Dir, PWD: os.Getenv("PWD"), Project: r.Config.Project,
		Args: r.Args, Afterword: r.Afterword, Shares: r.Shares, From: r.From, Group: r.Group,
	}
	return order{Launch: l.With(r.Config.Flags...), Agent: r.Agent, Terminal: r.Terminal}
}

// Spawn starts a session and returns once its supervisor is on its way.
//
// A long-lived agent, one with a prompt file or a workspace volume, may be
// spawned under the name of its ended session, and then carries that on.
func (m Manager) Spawn(request Request) (Info, error) { return request.order().place(request.Notice) }

// spawn is the supervisor's side of Spawn.
func (c *Charge) spawn(o order) error {
	settings, err := c.configure(o.Launch)
	if err != nil {
		return err
	}
	record, err := c.draft(o, settings)
	if err != nil {
		return err
	}
	if count := settings.Session.Count; o.Many && count > 0 {
		return c.nameBatch(record, count)
	}
	dir := c.Dirs.Session(record.Name)
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return fmt.Errorf("cannot make the session's folder: %w", err)
	}
	if c.Lock, err = c.lock(record.Name); err != nil {
		return err
	}
	old, err := dir.Read()
	if errors.Is(err, fs.ErrNotExist) {
		adoptKeptClone(&record)
		if err = c.start(o, settings, record); err != nil {
			c.abandon(record)
		}
		return err
	}
	if len(old.Clones) > 0 {
		adoptKeptClone(&record)
	}
	if err != nil || !carriesOn(old, record, settings) {
		return text.Hint(fmt.Errorf("a session called %s exists", record.Name),
			"pick another --name, go on with %s, or remove it with %s", command("resume", record.Name), command("rm", record.Name))
	}
	return c.start(o, settings, old)
}

// Plan returns the sandbox that Spawn would start, for --dry-run.
func (m Manager) Plan(request Request) (*plan.Plan, error) {
	o := request.order()
	settings, err := o.Launch.Settings()
	if err != nil {
		return nil, err
	}
	record, err := m.draft(o, settings)
	if err != nil {
		return nil, err
	}
	for i := range record.Clones {
		record.Clones[i].Ready = true
	}
	s, err := NewSetup(m.Dirs, o.Launch, settings, record)
	if err != nil {
		return nil, err
	}
	return s.Plan, s.check(o.Launch)
}

// adoptKeptClone lets diff and handoff work on the clone that an earlier session
// left in a volume, though this one names no repository.
func adoptKeptClone(record *store.Session) {
	if _, err := os.Lstat(filepath.Join(record.Workspace.Path, ".git")); err == nil && len(record.Clones) == 0 {
		record.Clones = []store.Clone{{Source: record.Workspace.Path, Dir: "."}}
	}
}

func setMode(record *store.Session, asked config.Session, terminal bool) {
	record.Background = asked.Background
	record.Interactive = terminal && !asked.Background && asked.Loop == 0
}

func carriesOn(old, next store.Session, settings *config.Settings) bool {
	sameRepo := func(a, b store.Clone) bool { return a.Source == b.Source }
	return (settings.Session.PromptFile != "" || next.Workspace.Volume != "") &&
		old.Agent == next.Agent && old.Workspace == next.Workspace && old.AgentState == next.AgentState &&
		slices.EqualFunc(old.Clones, next.Clones, sameRepo)
}

func (m Manager) lock(name string) (store.SessionLock, error) {
	lock, err := m.Dirs.Session(name).Lock()
	if errors.Is(err, store.ErrSessionBusy) {
		err = errRunning(name)
	}
	return lock, err
}

func errRunning(name string) error {
	return text.Hint(fmt.Errorf("%s is running", name), "end it with %s", command("stop", name))
}

// draft works out what stays fixed for the whole life of a session.
func (m Manager) draft(o order, settings *config.Settings) (record store.Session, err error) {
	asked := settings.Session
	record = store.Session{
		Name:  asked.Name,
		Agent: AgentFor(o.Agent, settings),
	}
	setMode(&record, asked, o.Terminal)
	if record.Clones, err = m.planClones(asked, o.Launch.Dir); err != nil {
		return record, err
	}
	if record.Name == "" {
		record.Name = m.unusedName(record, settings.Profile)
	}
	if err := store.CheckName(record.Name); err != nil {
		return record, fmt.Errorf("--name: %w", err)
	}
	folder := func(volume, own, dest string) store.Folder {
		if volume != "" {
			return store.Folder{Path: m.Dirs.VolumePath(volume), Volume: volume, Dest: dest}
		}
		return store.Folder{Path: filepath.Join(m.Dirs.SessionWork(record.Name), own), Dest: dest}
	}
	record.Workspace = folder(asked.Workspace.Name, "workspace", cmp.Or(asked.Workspace.Dest, workspaceDest))
	record.AgentState = folder(asked.AgentState, "agent", "")
	if asked.Here {
		record.Workspace.Dest = record.Clones[0].Source
	}
	return record, nil
}

func (m Manager) planClones(asked config.Session, dir string) ([]store.Clone, error) {
	if asked.Here {
		if len(asked.Repos) > 0 || asked.Branch != "" || asked.Workspace.Name != "" {
			return nil, errors.New("--here works on this checkout as it is, so it takes no --repo, --branch or --workspace")
		}
		clone, err := work.Here(context.Background(), m.Dirs, dir)
		return []store.Clone{clone}, err
	}
	if asked.Branch != "" && len(asked.Repos) == 0 {
		return nil, errors.New("--branch needs a --repo")
	}
	clones := []store.Clone{}
	for _, repo := range asked.Repos {
		source, err := workspace.Source(repo, dir)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(clones, func(other store.Clone) bool { return other.Source == source }) {
			continue // named by the profile and by a flag
		}
		if asked.Workspace.Dest != "" && len(clones) > 0 {
			return nil, text.Hint(fmt.Errorf("--workspace %s:%s holds one clone, not both %s and %s",
				asked.Workspace.Name, asked.Workspace.Dest, text.Path(clones[0].Source), text.Path(source)),
				"--repo and each config file add to repos; keep one, or leave out :%s", asked.Workspace.Dest)
		}
		clone := store.Clone{Source: source, Dir: ".", Branch: asked.Branch}
		if asked.Workspace.Dest == "" {
			if clone.Dir, err = workspace.Name(source); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(clones, func(other store.Clone) bool { return other.Dir == clone.Dir }) {
			return nil, text.Hint(fmt.Errorf("two repos would be cloned to %s/%s", workspaceDest, clone.Dir),
				"give each a session of its own")
		}
		clones = append(clones, clone)
	}
	return clones, nil
}

func (m Manager) unusedName(record store.Session, profile string) string {
	words := []string{cmp.Or(profile, record.Agent)}
	if len(record.Clones) > 0 {
		repo, _ := workspace.Name(record.Clones[0].Source)
		words = append(words, repo)
	}
	for {
		name := store.NewName(words...)
		if _, err := os.Lstat(string(m.Dirs.Session(name))); err != nil {
			return name
		}
	}
}
