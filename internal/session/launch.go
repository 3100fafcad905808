package session

import (
	"fmt"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
)

// Share is a folder below the state folders that a session may write.
type Share struct {
	Source string `json:"source"`
	Dest   string `json:"dest"`
}

// launch is what a session was asked to do. It holds the prompt, hooks and
// webhooks, so it is stored apart from the record and never shown.
type launch struct {
	Dir       string       `json:"dir"`
	Project   string       `json:"project"`
	Flags     []storedFlag `json:"flags"`
	Afterword string       `json:"afterword,omitempty"`
	Shares    []Share      `json:"shares,omitempty"`
	Group     *Group       `json:"group,omitempty"`

	// These hold for the latest start alone.
	Fresh    bool   `json:"fresh,omitempty"`
	FollowUp string `json:"follow_up,omitempty"`
	TTY      string `json:"tty,omitempty"`
}

// storedFlag is a config.Flag that encodes with its value.
type storedFlag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func launchFile(dir store.SessionDir) string { return dir.File("launch.json") }

func (m Manager) launch(name string) (launch, error) {
	l, err := store.ReadRecord[launch](launchFile(m.Dirs.Session(name)))
	if err != nil {
		return l, fmt.Errorf("cannot tell how %s was started: %w", name, err)
	}
	return l, nil
}

func (l *launch) add(flags ...config.Flag) {
	for _, flag := range flags {
		l.Flags = append(l.Flags, storedFlag{flag.Name, string(flag.Value)})
	}
}

func (l *launch) drop(name string) {
	l.Flags = slices.DeleteFunc(slices.Clone(l.Flags), func(flag storedFlag) bool { return flag.Name == name })
}

// settings reads every layer of config as it is now.
func (l launch) settings() (*config.Settings, error) { return config.Load(l.request()) }

func (l launch) request() config.Request {
	request := config.Request{Dir: l.Dir, Project: l.Project}
	for _, flag := range l.Flags {
		request.Flags = append(request.Flags, config.Flag{Name: flag.Name, Value: config.Secret(flag.Value)})
	}
	return request
}
