package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"sylph-sbx/internal/admit"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

// Change pauses, unpauses or resizes target: a session, or any job by the PID that ps shows.
func (m Manager) Change(ctx context.Context, target string, request control.Request) error {
	jobs, err := admit.List(m.Dirs)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(jobs, func(listed admit.Job) bool { return strconv.Itoa(listed.PID) == target })
	if at >= 0 && m.lacksRecord(target) {
		if target = jobs[at].Session; target == "" {
			return job.Ask(ctx, jobs[at], request)
		}
	}
	info, err := m.Find(target)
	if _, notANumber := strconv.Atoi(target); notANumber == nil && info.Name != target { // a PID is no prefix
		return text.Hint(fmt.Errorf("%w or running command has the PID %s", ErrNotFound, target), "sylph-sbx ps lists the jobs")
	}
	if err != nil {
		return err
	}
	if _, err = m.askLive(info.Name, request); err != nil {
		return fmt.Errorf("cannot %s %s: %w", request.Op, info.Name, err)
	}
	return nil
}

// Resize is Change for the flags --memory, --cpus and --tasks.
func (m Manager) Resize(ctx context.Context, target string, flags []config.Flag) error {
	if len(flags) == 0 {
		return errors.New("nothing to change: give --memory, --cpus or --tasks")
	}
	asked, err := config.Load(config.Request{Flags: append(flags, config.Flag{Name: "no-config", Value: "true"})})
	if err != nil {
		return err
	}
	limits := scope.Limits{Memory: asked.Memory.Of(host.Read().Memory), CPUs: asked.CPUs, Tasks: asked.Tasks}
	return m.Change(ctx, target, control.Request{Op: control.Resize, Limits: limits})
}

// Changeable returns the sessions and the PIDs of the commands that --all means for a pause or an unpause.
func (m Manager) Changeable(op control.Op) (targets []string, err error) {
	list, listErr := m.List()
	for _, info := range list {
		if !info.State.Ended() && (info.State == store.Paused) == (op == control.Unpause) {
			targets = append(targets, info.Name)
		}
	}
	jobs, err := admit.List(m.Dirs)
	for _, listed := range jobs {
		if listed.Session == "" && listed.State != admit.Queued && (listed.State == admit.Paused) == (op == control.Unpause) {
			targets = append(targets, strconv.Itoa(listed.PID))
		}
	}
	return targets, errors.Join(listErr, err)
}
