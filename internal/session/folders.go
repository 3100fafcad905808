package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"sylph-sbx/internal/filelock"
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

// abandon takes back what a refused Spawn made.
func (m Manager) abandon(record store.Session) {
	if tree := work.Of(m.Dirs, record); !store.HoldsFiles(tree.Folder()) {
		_ = tree.Remove()
	}
	_ = m.Dirs.Sessions().Remove(record.Name) // else clean does
}
