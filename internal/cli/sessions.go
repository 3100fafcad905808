package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

// openSessions needs the config only for data-dir, and goes on without it: a
// slip in that file must not keep anyone from stopping an agent.
func openSessions() (session.Manager, error) {
	if err := needsHost("commands on sessions"); err != nil {
		return session.Manager{}, err
	}
	var dataDir string
	if settings, err := config.Load(config.Request{}); err == nil {
		dataDir = settings.DataDir
	}
	dirs, err := store.Open(dataDir)
	return session.Manager{Dirs: dirs, Notice: notice}, err
}

// sessionArg is the NAME of a command: a name, a unique prefix or --latest.
type sessionArg struct{ latest bool }

// addSessionArg declares the arguments of cmd: NAME after so many others, and
// then some optional ones.
func addSessionArg(cmd *cobra.Command, before, after int, required bool) *sessionArg {
	arg := new(sessionArg)
	cmd.Flags().BoolVar(&arg.latest, "latest", false, "the most recently started session, in place of NAME")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if args = arg.fill(args, before); len(args) < before || len(args) == before && required {
			return errors.New("too few arguments: name a session, or pass --latest")
		}
		return takes(0, before+1+after)(cmd, args)
	}
	return arg
}

// fill puts --latest where NAME would stand.
func (a *sessionArg) fill(args []string, at int) []string {
	if !a.latest || len(args) < at {
		return args
	}
	return append(append(args[:at:at], session.Latest), args[at:]...)
}

// onSession makes cmd take NAME and up to more further arguments.
func onSession(cmd *cobra.Command, more int, run func(m session.Manager, info session.Info, rest []string) error) *cobra.Command {
	arg := addSessionArg(cmd, 0, more, true)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		args = arg.fill(args, 0)
		m, info, err := findSession(args[0])
		if err != nil {
			return err
		}
		return run(m, info, args[1:])
	}
	return cmd
}

// picked are the sessions of a command that takes several.
type picked struct {
	list    []session.Info
	several bool // it was not asked for exactly one
}

// each goes on past a session for which act fails.
func (p picked) each(act func(session.Info) error) (status error) {
	for _, info := range p.list {
		if err := act(info); !p.several {
			return err
		} else if err != nil {
			complain(fmt.Errorf("%s: %w", info.Name, err))
			status = exitStatus(job.ExitRefused)
		}
	}
	return status
}

// addTargets makes cmd take NAME..., --latest or --all, and returns what gives the names.
func addTargets(cmd *cobra.Command, meaningOfAll string) (all *bool, targets func(args []string) []string) {
	arg, all := addSessionArg(cmd, 0, 0, true), cmd.Flags().Bool("all", false, meaningOfAll)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch named := len(arg.fill(args, 0)) > 0; {
		case named && *all:
			return errors.New("name sessions or pass --all, but not both")
		case !named && !*all:
			return errors.New("too few arguments: name a session, or pass --latest or --all")
		}
		return nil
	}
	return all, func(args []string) []string { return arg.fill(args, 0) }
}

// onSessions makes cmd take several sessions. If one name is wrong, it runs for none.
func onSessions(cmd *cobra.Command, meaningOfAll string, inAll func(session.Manager, session.Info) bool,
	run func(session.Manager, picked) error,
) *cobra.Command {
	all, targets := addTargets(cmd, meaningOfAll)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		m, err := openSessions()
		p := picked{list: []session.Info{}, several: len(targets(args)) != 1}
		if err == nil && *all {
			p.list, err = m.List()
			p.list = slices.DeleteFunc(p.list, func(info session.Info) bool { return !inAll(m, info) })
			slices.Reverse(p.list)
		}
		if err != nil {
			return err
		}
		for _, target := range targets(args) {
			info, err := m.Find(target)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(p.list, func(other session.Info) bool { return other.Name == info.Name }) {
				p.list = append(p.list, info)
			}
		}
		if len(p.list) == 0 {
			notice("there is no session to " + cmd.Name())
		}
		return run(m, p)
	}
	return cmd
}

func findSession(target string) (session.Manager, session.Info, error) {
	m, err := openSessions()
	if err != nil {
		return m, session.Info{}, err
	}
	info, err := m.Find(target)
	return m, info, err
}

// pastName is findSession for a query of history, which a removed session has
// too. Without an argument the name is empty.
func pastName(args []string) (session.Manager, string, error) {
	m, err := openSessions()
	if err != nil || len(args) == 0 {
		return m, "", err
	}
	info, err := m.Find(args[0])
	if info.Name != args[0] {
		if events, _ := m.Timeline(args[0], 1); len(events) > 0 {
			return m, args[0], nil
		}
	}
	return m, info.Name, err
}
