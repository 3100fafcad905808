package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/userbus"
	"sylph-sbx/internal/workspace"
	"sylph-sbx/overlay"
)

// SuperviseWord and a session's name are the arguments that must lead to Supervise.
const SuperviseWord = "--supervise"

// The descriptors that a supervisor inherits. The lock is held and the socket
// listens before it exists, so a new session is never lost or out of reach.
const (
	lockFD = 3 + iota
	socketFD
)

// start records a session as queued and hands its lock to a new supervisor.
// Until it is sure that the session can run, it changes no record.
func (m Manager) start(lock store.SessionLock, l launch, settings *config.Settings, record store.Session, notice func(string)) (Info, error) {
	if notice == nil {
		notice = func(string) {}
	}
	claim, err := m.claimVolumes(record)
	if err != nil {
		return Info{}, err
	}
	defer claim.Close()
	s, err := preflight(l, settings, record)
	if err != nil {
		return Info{}, err
	}
	fresh, _ := strconv.ParseBool(os.Getenv("SYLPH_FRESH"))
	l.Fresh, l.TTY = fresh || settings.Session.Fresh, notify.TerminalName()
	l.drop("fresh")
	if _, why := m.recall(s, record, l.Fresh); why != "" {
		notice("starting a fresh conversation: " + why)
	}

	dir := m.Dirs.Session(record.Name)
	m.noteLoss(record)
	record = queued(record, s)
	if err = store.WriteRecord(launchFile(dir), l); err == nil {
		_, err = dir.Update(func(stored *store.Session) { *stored = record })
	}
	path := trustedPath(l.Dir)
	if cli, missing := exec.LookPath(record.Agent); missing == nil && len(settings.Agents[record.Agent].Command) == 0 &&
		!slices.ContainsFunc(path, func(entry string) bool { return filepath.Clean(entry) == filepath.Dir(cli) }) {
		notice(fmt.Sprintf("%s is passed over, since jobs can write there; to use it, make it the command of [agents.%s]",
			text.Path(cli), record.Agent))
	}
	var attached error
	if err == nil {
		err = startSupervisor(dir, record.Name, strings.Join(path, ":"), lock, func(pid int) { attached = userbus.Detach(context.Background(), pid) })
	}
	if err != nil {
		return Info{}, fmt.Errorf("cannot start %s: %w", record.Name, err)
	}
	for _, line := range s.caveats(record, attached) {
		notice(line)
	}
	return Info{Session: record}, nil
}

// caveats are where a session gets less than its spawner may expect. Attached is
// why its supervisor is still in the login session, if it is.
func (s *setup) caveats(record store.Session, attached error) (lines []string) {
	if attached != nil && !errors.Is(attached, userbus.ErrNoManager) {
		lines = append(lines, fmt.Sprintf("%s may end when you log out: %v", record.Name, attached))
	}
	if s.ownLogin && !s.agent.LoggedIn(record.AgentState.Path) {
		lines = append(lines, record.Agent+" has no key or token here, so it will ask you to log in; --agent-state VOLUME keeps that login")
	}
	for _, clone := range record.Clones {
		if line := workspace.Caveat(s.settings, clone.Source); line != "" && !clone.Ready {
			lines = append(lines, line)
		}
	}
	if !record.Background && !record.Interactive {
		return lines // the rest is in the log, which the spawner follows
	}
	if errors.Is(attached, userbus.ErrNoManager) && s.plan.Spec.Enforce == config.EnforceAuto {
		lines = append(lines, "no systemd user manager: a watchdog holds the caps (accidents only)")
	}
	for _, note := range s.plan.Notes {
		lines = append(lines, note.String())
	}
	return lines
}

// preflight finds what would stop the session, while a person is there to read it.
func preflight(l launch, settings *config.Settings, record store.Session) (*setup, error) {
	if limit := settings.Session.MaxCost; limit > 0 && record.CostUSD >= limit {
		return nil, text.Hint(fmt.Errorf("%s has spent %s of its budget of %s", record.Name, USD(record.CostUSD), USD(limit)),
			"pass a higher --max-cost")
	}
	folders, err := useFolders(settings, record)
	if err != nil {
		return nil, err
	}
	defer folders.Close()
	s, err := newSetup(l, settings, record)
	if err != nil {
		return nil, err
	}
	return s, s.check(l)
}

// check finds the faults that a supervisor would meet only later.
func (s *setup) check(l launch) error {
	if err := notify.Check(s.settings.Session.Notify, l.Dir); err != nil {
		return err
	}
	spec := &s.plan.Spec
	if _, inside := job.Inside(); inside {
		return text.Hint(errors.New("a session cannot start inside a sandbox"), "spawn it from the host")
	}
	if spec.Limits.Memory > spec.Budget.Memory {
		return text.Hint(fmt.Errorf("a memory cap of %s never fits in the budget of %s",
			text.Bytes(spec.Limits.Memory), text.Bytes(spec.Budget.Memory)),
			"lower --memory, or raise memory under [budget] in the config")
	}
	_, err := s.plan.View()
	return err
}

// queued clears what an earlier start left in a record.
func queued(old store.Session, s *setup) store.Session {
	record := store.Session{
		Name: old.Name, Agent: old.Agent, Interactive: old.Interactive, Background: old.Background,
		State: store.Queued, StartedAt: now(), Schedule: os.Getenv(ScheduleEnv),
		Iteration: old.Iteration, Cost: old.Cost, CPUSeconds: old.CPUSeconds, PeakMemoryBytes: old.PeakMemoryBytes,
		Workspace: old.Workspace, AgentState: old.AgentState, Clones: old.Clones,
	}
	s.describe(&record)
	return record
}

func (s *setup) describe(record *store.Session) {
	record.Profile, record.MaxCostUSD = s.settings.Profile, s.settings.Session.MaxCost
	record.PromptFile, record.BriefSHA256 = s.settings.Session.PromptFile, ""
	if record.PromptFile != "" {
		record.BriefSHA256 = hashBrief(s.brief)
	}
}

// trustedPath is PATH without what lies in the project of the current folder, or
// of the spawn's. A job may have planted programs there, and the supervisor runs
// bwrap and notifiers on the host.
func trustedPath(spawnDir string) []string {
	current, _ := unix.Getwd()
	var projects []string
	for _, dir := range []string{current, spawnDir} {
		if project, ok := host.Project(dir); ok {
			projects = append(projects, project)
		}
	}
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(entry string) bool {
		resolved, err := overlay.Resolve(entry, projects...)
		return !filepath.IsAbs(entry) || err != nil ||
			slices.ContainsFunc(projects, func(project string) bool { return overlay.Within(project, resolved) })
	})
}

// startSupervisor calls detach before the supervisor goes ahead. That cannot be
// left to the supervisor, because a logout may follow at once.
func startSupervisor(dir store.SessionDir, name, path string, lock store.SessionLock, detach func(pid int)) error {
	socket, err := control.Listen(string(dir))
	if err != nil {
		return err
	}
	defer socket.Close()
	crashes, err := os.OpenFile(dir.File("supervisor.err"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer crashes.Close()

	supervisor := exec.Command(host.Self, SuperviseWord, name)
	supervisor.Args[0], supervisor.Dir, supervisor.Stderr = os.Args[0], "/", crashes
	supervisor.Env = append(os.Environ(), "PATH="+path)
	supervisor.ExtraFiles = []*os.File{lock.File, socket}
	goAhead, err := host.StartDetached(supervisor)
	if err != nil {
		return err
	}
	defer goAhead.Close()
	detach(supervisor.Process.Pid)
	go supervisor.Wait() //nolint:errcheck // only reaps it; the record tells how it ended
	return nil
}
