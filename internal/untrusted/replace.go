package untrusted

import (
	"crypto/rand"
	"errors"
	"os"
)

// Replace puts a private file in the place of whatever has that name in a job's
// folder, and never writes through it.
func Replace(root *os.Root, name string, data []byte) error {
	next := name + "." + rand.Text()
	file, err := root.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer root.Remove(next) //nolint:errcheck // it is gone unless something failed
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	return root.Rename(next, name)
}
