package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	fleetDest   = "/fleet"
	messagesDir = "messages"
)

func (r *Run) fleet() string { return r.file("fleet") }

// leaveMessage never writes through what a step has put in the shared folder.
func (r *Run) leaveMessage(step, message string) error {
	fleet, err := os.OpenRoot(r.fleet())
	if err != nil {
		return err
	}
	defer fleet.Close()
	name := filepath.Join(messagesDir, step)
	if err = fleet.MkdirAll(messagesDir, 0o700); err == nil {
		err = fleet.RemoveAll(name)
	}
	var file *os.File
	if err == nil {
		file, err = fleet.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot leave its message in %s: %w", fleetDest, err)
	}
	_, err = fmt.Fprintln(file, strings.TrimRight(message, "\n"))
	return errors.Join(err, file.Close())
}
