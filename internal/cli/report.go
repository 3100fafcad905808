package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// openReport returns what writes --report. It opens the folder before the job
// runs, and replaces the file after, so that a link which the job leaves in
// either place leads nowhere.
func openReport(file string, untrusted ...string) (write func(job.Result) error, err error) {
	if file == "" {
		return func(job.Result) error { return nil }, nil
	}
	save, err := reportSaver(file, untrusted)
	if err != nil {
		return nil, fmt.Errorf("--report %s: %w", text.Path(file), err)
	}
	return func(result job.Result) error {
		data, _ := json.MarshalIndent(result, "", "  ")
		if err := save(append(data, '\n')); err != nil {
			return fmt.Errorf("--report %s: %w", text.Path(file), err)
		}
		return nil
	}, nil
}

// reportRefusal keeps an earlier run's report from standing for one that never
// started. With no plan to say where jobs can write, it follows no symlink.
func reportRefusal(file string) {
	if write, err := openReport(file, "/"); err == nil {
		_ = write(job.Refusal()) // the refusal is the error to tell
	}
}

func reportSaver(file string, untrusted []string) (func([]byte) error, error) {
	if !filepath.IsAbs(file) {
		dir, err := syscall.Getwd()
		if err != nil {
			return nil, err
		}
		file = filepath.Join(dir, file)
	}
	target, err := overlay.Resolve(file, untrusted...)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(file)
	special := err == nil && !info.Mode().IsRegular()
	// Opening a pipe that a job left would wait for ever.
	if special && slices.ContainsFunc(untrusted, func(dir string) bool { return overlay.Within(dir, target) }) {
		return nil, errors.New("it is not a regular file; remove it, or name another")
	}
	if special || overlay.Within("/dev", file) && !overlay.Within("/dev/shm", file) {
		stream, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND, 0) // such as /dev/stderr
		return func(data []byte) error { _, err := stream.Write(data); return err }, errors.Unwrap(err)
	}
	dir, err := os.OpenFile(filepath.Dir(target), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if err := unix.Access(filepath.Dir(target), unix.W_OK); err != nil {
		return nil, err
	}
	return func(data []byte) error {
		defer dir.Close()
		held := fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
		return renameio.WriteFile(filepath.Join(held, filepath.Base(target)), data, 0o644, renameio.WithTempDir(held))
	}, nil
}
