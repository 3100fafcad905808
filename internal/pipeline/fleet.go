package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sylph-sbx/internal/untrusted"
)

const (
	fleetDest   = "/fleet"
	messagesDir = "messages"
)

func (r *Run) fleet() string { return r.file("fleet") }

func (r *Run) leaveMessage(step, message string) error {
	return r.leave(filepath.Join(messagesDir, step), message)
}

// leave never writes through what a step has put in the shared folder.
func (r *Run) leave(file, content string) error {
	fleet, err := os.OpenRoot(r.fleet())
	if err != nil {
		return err
	}
	defer fleet.Close()
	if err = fleet.MkdirAll(filepath.Dir(file), 0o700); err == nil {
		err = untrusted.Replace(fleet, file, []byte(strings.TrimRight(content, "\n")+"\n"))
	}
	if err != nil {
		return fmt.Errorf("cannot leave its message in %s: %w", fleetDest, err)
	}
	return nil
}
