package store

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"sylph-sbx/internal/filelock"
)

// Alert is something that needs a person and belongs to no session.
type Alert struct {
	Name   string    `json:"name"`
	Detail string    `json:"detail"`
	Next   string    `json:"next"` // the command to type
	Time   time.Time `json:"time"`
	Acked  bool      `json:"acked"`
	// Lock hides the alert while a process locks that file, so that a process
	// can leave word of its own death beforehand.
	Lock string `json:"lock,omitempty"`
}

func (d Dirs) alertFile(name string) string {
	return filepath.Join(d.State, "alerts", url.QueryEscape(name)+".json")
}

// SaveAlert stores an alert, in place of any with the same name.
func (d Dirs) SaveAlert(alert Alert) error { return WriteRecord(d.alertFile(alert.Name), alert) }

// RemoveAlert takes an alert back.
func (d Dirs) RemoveAlert(name string) error { return os.Remove(d.alertFile(name)) }

// Alerts returns the alerts that can be read.
func (d Dirs) Alerts() ([]Alert, error) {
	dir := filepath.Join(d.State, "alerts")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var alerts []Alert
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		alert, err := ReadRecord[Alert](path)
		if err == nil && alert.Lock != "" {
			if filelock.Held(alert.Lock) {
				continue
			}
			alert, err = ReadRecord[Alert](path) // it may have been taken back just now
		}
		if err == nil {
			alerts = append(alerts, alert)
		}
	}
	return alerts, nil
}
