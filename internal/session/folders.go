package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/work"
)

type closers []io.Closer

func (c closers) Close() (err error) {
	for _, closer := range c {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func volumesOf(record store.Session) []string {
	return slices.DeleteFunc([]string{record.Workspace.Volume, record.AgentState.Volume}, isBlank)
}

// claimVolumes keeps two agents out of one clone or one set of transcripts.
// Other claims wait until this one is closed, by when its record is there to see.
func (m Manager) claimVolumes(record store.Session) (io.Closer, error) {
	volumes := volumesOf(record)
	if len(volumes) == 0 {
		return closers{}, nil
	}
	if record.Workspace.Volume == record.AgentState.Volume {
		return nil, fmt.Errorf("--workspace and --agent-state both name the volume %s; give each its own", volumes[0])
	}
	turn, err := filelock.Wait(context.Background(), m.Dirs.Sessions().Dir, filelock.Exclusive)
	if err != nil {
		return nil, err
	}
	list, err := m.List()
	for _, other := range list {
		for _, volume := range volumesOf(other.Session) {
			if other.Name != record.Name && !other.State.Ended() && slices.Contains(volumes, volume) {
				err = text.Hint(fmt.Errorf("the volume %s belongs to %s, which is running", volume, other.Name),
					"end it with %s, or name another volume", command("stop", other.Name))
			}
		}
	}
	if err != nil {
		turn.Close()
	}
	return turn, err
}

// useFolders makes the session's folders, and marks those that are volumes as in use.
func useFolders(dirs store.Dirs, record store.Session) (io.Closer, error) {
	if err := work.Of(dirs, record).Make(); err != nil {
		return nil, err
	}
	var held closers
	for _, name := range volumesOf(record) {
		volume, err := dirs.UseVolume(name)
		if err != nil {
			return nil, errors.Join(err, held.Close())
		}
		held = append(held, volume)
	}
	return held, nil
}

// copyCheckout fixes the view of --here before the spawner returns, and the user goes on.
func (c *Charge) copyCheckout(record *store.Session, settings *config.Settings) (err error) {
	if len(record.Clones) == 0 || !record.Clones[0].Here || record.Clones[0].Ready {
		return nil
	}
	var notices []string
	record.Clones[0], notices, err = work.Of(c.Dirs, *record).CopyCheckout(context.Background(), settings)
	for _, line := range notices {
		c.tell(plan.Noticef("%s", line))
	}
	return err
}

// emptyWorkspace warns who spawns a model's agent in a checkout, and gives it nothing to work on.
func emptyWorkspace(l Launch, settings *config.Settings, record store.Session) []plan.Note {
	given := len(record.Clones) + len(settings.Binds) + len(settings.Volumes) + len(l.Shares) + len(record.Workspace.Volume)
	if given > 0 || agent.IsScript(record.Agent) || record.Iteration > 0 || gitdir.Root(l.Dir) == "" {
		return nil
	}
	return []plan.Note{plan.Noticef("%s starts in an empty workspace; --here or --repo . would give it this checkout", record.Name)}
}

// abandon takes back what a refused Spawn made.
func (c *Charge) abandon(record store.Session) {
	if tree := work.Of(c.Dirs, record); c.Folders != nil || !store.HoldsFiles(tree.Folder()) {
		_ = tree.Remove() // Make has found nothing of another's there
	}
	_ = c.Dirs.Sessions().Remove(record.Name) // else clean does
}
