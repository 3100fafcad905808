package session

import (
	"fmt"
	"slices"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
)

// Share is a folder below the state folders that a session may write.
type Share struct {
	Source string `json:"source"`
	Dest   string `json:"dest"`
}

// Launch is what a session was asked to do. It holds the prompt, hooks and
// webhooks, so it is stored apart from the record and never shown.
type Launch struct {
	Dir       string          `json:"dir"`
	PWD       string          `json:"pwd,omitempty"` // the spawner's, which may lead to Dir through symlinks
	Project   string          `json:"project"`
	Flags     []storedFlag    `json:"flags"`
	Args      []string        `json:"args,omitempty"` // for the agent's CLI
	Batch     string          `json:"batch,omitempty"`
	Messages  []agent.Message `json:"messages,omitempty"` // that the agent has yet to get
	Afterword string          `json:"afterword,omitempty"`
	Shares    []Share         `json:"shares,omitempty"`
	From      string          `json:"from,omitempty"`
	Group     *Group          `json:"group,omitempty"`

	// These hold for the latest start alone.
	Fresh    bool        `json:"fresh,omitempty"`
	FollowUp string      `json:"follow_up,omitempty"`
	TTY      string      `json:"tty,omitempty"`
	Step     *store.Step `json:"-"` // to go back to
}

// storedFlag is a config.Flag that encodes with its value.
type storedFlag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func launchFile(dir store.SessionDir) string { return dir.File("launch.json") }

func (m Manager) launch(name string) (Launch, error) {
	l, err := store.ReadRecord[Launch](launchFile(m.Dirs.Session(name)))
	if err != nil {
		return l, fmt.Errorf("cannot tell how %s was started: %w", name, err)
	}
	return l, nil
}

// Save stores the launch for the next resume.
func (l Launch) Save(dir store.SessionDir) error { return store.WriteRecord(launchFile(dir), l) }

// With returns the launch with more flags.
func (l Launch) With(flags ...config.Flag) Launch {
	l.Flags = slices.Clip(l.Flags)
	for _, flag := range flags {
		l.Flags = append(l.Flags, storedFlag{flag.Name, string(flag.Value)})
	}
	return l
}

func (l *Launch) drop(name string) {
	l.Flags = slices.DeleteFunc(slices.Clone(l.Flags), func(flag storedFlag) bool { return flag.Name == name })
}

// Settings reads every layer of config as it is now.
func (l Launch) Settings() (*config.Settings, error) { return config.Load(l.request()) }

func (l Launch) request() config.Request {
	request := config.Request{Dir: l.Dir, Project: l.Project}
	for _, flag := range l.Flags {
		request.Flags = append(request.Flags, config.Flag{Name: flag.Name, Value: config.Secret(flag.Value)})
	}
	return request
}
