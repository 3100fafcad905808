package store

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// Alert is something that needs a person and belongs to no session.
type Alert struct {
	Name   string    `json:"name"`
	Detail string    `json:"detail"`
	Next   string    `json:"next"` // the command to type
	Time   time.Time `json:"time"`
	Acked  bool      `json:"acked"`
}

// SaveAlert stores an alert, in place of any with the same name.
func (d Dirs) SaveAlert(alert Alert) error {
	return WriteRecord(filepath.Join(d.State, "alerts", url.QueryEscape(alert.Name)+".json"), alert)
}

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
		if alert, err := ReadRecord[Alert](filepath.Join(dir, entry.Name())); err == nil {
			alerts = append(alerts, alert)
		}
	}
	return alerts, nil
}
