package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/cache"
	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const defaultCacheAge = 30 * 24 * time.Hour

func cleanCommand() *cobra.Command {
	c := cleaner{cacheAge: defaultCacheAge, items: []cleanItem{}}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove old caches and ended sessions",
		Long: `Removes ended sessions, caches that no job has used for 30 days, the caches of
projects that are gone, and the cached steps that no image uses. It keeps each
session that is still in the inbox, or whose work or ignored files exist nowhere
else. It never touches volumes, images, copy-on-write runs, or a folder that
sylph-sbx did not make.`,
		Example: "  sylph-sbx clean --dry-run\n  sylph-sbx clean --older-than 7d",
		Args:    takes(0, 0),
	}
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "say what would go, and remove nothing")
	cmd.Flags().Func("older-than", "only sessions and caches unused for `TIME`, such as 7d", func(age string) (err error) {
		c.cacheAge, err = config.ParseDuration(age)
		c.sessionAge = c.cacheAge
		return err
	})
	addJSONVar(cmd, &asJSON)
	return onDirs(cmd, func(dirs store.Dirs, _ []string) error {
		manager := session.Manager{Dirs: dirs}
		err := errors.Join(c.leftovers(manager), c.caches(dirs), c.buildCache(dirs), c.sessions(cmd.Context(), manager), c.print(asJSON))
		if err == nil && c.failed {
			return exitStatus(job.ExitRefused)
		}
		return err
	})
}

type cleaner struct {
	dryRun               bool
	cacheAge, sessionAge time.Duration

	items  []cleanItem
	failed bool
}

type cleanItem struct {
	Kind   string `json:"kind"` // cache, build-cache or session
	Name   string `json:"name"` // a cache has that of its project
	Size   int64  `json:"size_bytes"`
	Action string `json:"action"` // removed, would-remove, kept or failed
	Reason string `json:"reason,omitempty"`
}

// settle records what became of an item, given the result of its removal.
func (c *cleaner) settle(item cleanItem, err error) {
	_, kept := errors.AsType[session.KeptError](err)
	switch {
	case kept:
		item.Action, item.Reason = "kept", err.Error()
	case err != nil:
		item.Action, item.Reason, c.failed = "failed", err.Error(), true
	case c.dryRun:
		item.Action = "would-remove"
	default:
		item.Action = "removed"
	}
	c.items = append(c.items, item)
}

// leftovers are what killed commands left, and the files of sessions that have lost their record.
func (c *cleaner) leftovers(manager session.Manager) (err error) {
	if !c.dryRun {
		err = errors.Join(manager.Dirs.Sweep(), manager.Dirs.CleanMemos(c.cacheAge), manager.Sweep(), changes.Sweep(manager.Dirs))
	}
	folders, strayErr := manager.Strays()
	for _, folder := range folders {
		name := filepath.Base(folder)
		c.items = append(c.items, cleanItem{"session", name, store.TreeSize(folder), "kept",
			fmt.Sprintf("the record of %s is gone; its files are in %s", name, text.Path(folder))})
	}
	return errors.Join(err, strayErr)
}

func (c *cleaner) caches(dirs store.Dirs) error {
	slots, err := cache.Slots(dirs)
	for _, slot := range slots {
		_, gone := os.Stat(slot.Project)
		if slot.InUse || time.Since(slot.LastUsed) < c.cacheAge && !errors.Is(gone, fs.ErrNotExist) {
			continue
		}
		item := cleanItem{Kind: "cache", Name: slot.Project, Size: store.TreeSize(slot.Path)}
		if c.dryRun {
			c.settle(item, nil)
		} else {
			c.settle(item, slot.Remove())
		}
	}
	return err
}

func (c *cleaner) sessions(ctx context.Context, manager session.Manager) error {
	sessions, err := manager.List()
	for _, info := range sessions {
		// A lost session has no time of its end.
		if !info.State.Ended() || min(time.Since(info.StartedAt), time.Since(info.EndedAt)) < c.sessionAge {
			continue
		}
		item := cleanItem{Kind: "session", Name: info.Name}
		item.Size = store.TreeSize(manager.Dirs.SessionWork(info.Name)) + store.TreeSize(string(manager.Dirs.Session(info.Name)))
		remove := manager.Remove
		if c.dryRun {
			remove = manager.Removable
		}
		_, err := remove(ctx, info.Name, session.KeepAll)
		c.settle(item, err)
	}
	return err
}

func (c *cleaner) print(asJSON bool) error {
	if asJSON {
		return printJSON(c.items)
	}
	if len(c.items) == 0 {
		_, err := fmt.Println("nothing to clean")
		return err
	}
	var rows [][]string
	for _, item := range c.items {
		rows = append(rows, []string{item.Action, item.Kind, text.Bytes(item.Size), text.Path(item.Name)})
	}
	err := text.Table(os.Stdout, []string{"ACTION", "KIND", "SIZE", "NAME"}, rows)
	for _, item := range c.items {
		if item.Reason != "" {
			notice(item.Reason)
		}
	}
	return err
}
