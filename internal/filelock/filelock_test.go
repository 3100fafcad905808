package filelock

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"testing"

	"sylph-sbx/tests/assert"
)

func TestWhoExcludesWhom(t *testing.T) {
	path := t.TempDir() + "/lock"
	_, err := Try(path, Exclusive, 0)
	assert.Equal(t, "absent without Create", errors.Is(err, fs.ErrNotExist), true)
	shared, err := Try(path, Shared|Create, 0)
	assert.NoError(t, err)
	assert.Equal(t, "a shared lock is held", Held(path), false)
	_, err = Try(path, Exclusive, 0)
	assert.Equal(t, "busy", errors.Is(err, ErrBusy), true)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Wait(ctx, path, Exclusive)
	assert.Equal(t, "given up", errors.Is(err, context.Canceled), true)
	shared.Close()
	alone, err := Wait(t.Context(), path, Exclusive)
	assert.NoError(t, err)
	defer alone.Close()
	assert.Equal(t, "an exclusive lock is held", Held(path), true)
}

func TestALockOnWhatWasMovedAwayDoesNotCount(t *testing.T) {
	dir := t.TempDir() + "/folder"
	assert.NoError(t, os.Mkdir(dir, 0o700))
	_, err := take(dir, Exclusive, func(*os.File, int) error { return os.Rename(dir, dir+".gone") })
	assert.Equal(t, "it is gone", errors.Is(err, fs.ErrNotExist), true)
}
