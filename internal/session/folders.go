package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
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
func useFolders(settings *config.Settings, record store.Session) (io.Closer, error) {
	dirs, err := store.Open(settings.DataDir)
	if err != nil {
		return nil, err
	}
	for _, folder := range ownFolders(record) {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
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

// ownFolders are those that go with the session. Their parent holds nothing else.
func ownFolders(record store.Session) (paths []string) {
	for _, folder := range []store.Folder{record.Workspace, record.AgentState} {
		if folder.Volume == "" && folder.Path != "" {
			paths = append(paths, folder.Path)
		}
	}
	return paths
}

// abandon takes back what a refused Spawn made.
func (m Manager) abandon(record store.Session) {
	for _, folder := range ownFolders(record) {
		_, _ = os.Remove(folder), os.Remove(filepath.Dir(folder)) // only if empty
	}
	_ = os.RemoveAll(string(m.Dirs.Session(record.Name)))
}

// erase removes the record last, so that a removal that was cut short can be repeated.
func (m Manager) erase(record store.Session) error {
	folders := []string{m.Dirs.SessionWork(record.Name)}
	for _, folder := range ownFolders(record) {
		folders = append(folders, filepath.Dir(folder)) // data-dir may have changed since
	}
	for _, folder := range append(folders, string(m.Dirs.Session(record.Name))) {
		if err := store.RemoveTree(folder); err != nil {
			return err
		}
	}
	return nil
}
