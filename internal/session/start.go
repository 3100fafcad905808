package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

// SuperviseWord and a session's name are the arguments that must lead to Supervise.
const SuperviseWord = "--supervise"

// The descriptors that a supervisor inherits. The lock is held and the socket
// listens before it exists, so a new session is never lost or out of reach.
const (
	lockFD = 3 + iota
	socketFD
)

// start checks that the session can run, records it as queued and hands the
// lock to a new supervisor. Until the checks pass it changes no record.
func (m Manager) start(lock store.SessionLock, l launch, settings *config.Settings, record store.Session, notice func(string)) (Info, error) {
	if notice == nil {
		notice = func(string) {}
	}
	if err := m.checkVolumesFree(record); err != nil {
		return Info{}, err
	}
	folders, err := useFolders(settings, record)
	if err != nil {
		return Info{}, err
	}
	defer folders.Close()
	s, err := newSetup(l, settings, record)
	if err != nil {
		return Info{}, err
	}
	if err := checkSandbox(&s.plan.Spec); err != nil {
		return Info{}, err
	}
	if limit := settings.Session.MaxCost; limit > 0 && record.CostUSD >= limit {
		return Info{}, text.Hint(fmt.Errorf("%s has spent %s of its budget of %s", record.Name, USD(record.CostUSD), USD(limit)),
			"pass a higher --max-cost")
	}
	if s.ownLogin && !s.agent.LoggedIn(record.AgentState.Path) {
		notice(record.Agent + " has no key or token here, so it will ask you to log in; --agent-state VOLUME keeps that login")
	}
	fresh, _ := strconv.ParseBool(os.Getenv("SYLPH_FRESH"))
	l.Fresh, l.TTY = fresh || settings.Session.Fresh, notify.TerminalName()
	l.drop("fresh")
	if _, why := m.recall(s, record, l.Fresh); why != "" {
		notice("starting a fresh conversation: " + why)
	}

	dir := m.Dirs.Session(record.Name)
	if err := store.WriteRecord(launchFile(dir), l); err != nil {
		return Info{}, fmt.Errorf("cannot record the session: %w", err)
	}
	m.noteLoss(record)
	record = queued(record, s)
	if _, err := dir.Update(func(stored *store.Session) { *stored = record }); err != nil {
		return Info{}, fmt.Errorf("cannot record the session: %w", err)
	}
	if err := startSupervisor(dir, record.Name, lock, notice); err != nil {
		return Info{}, fmt.Errorf("cannot start the supervisor: %w", err)
	}
	return Info{Session: record}, nil
}

// checkSandbox finds what would stop the sandbox, while a person is there to read it.
func checkSandbox(spec *job.Spec) error {
	if _, inside := job.Inside(); inside {
		return text.Hint(errors.New("a session cannot start inside a sandbox"), "spawn it from the host")
	}
	if spec.Limits.Memory > spec.Budget.Memory {
		return text.Hint(fmt.Errorf("a memory cap of %s never fits in the budget of %s",
			text.Bytes(spec.Limits.Memory), text.Bytes(spec.Budget.Memory)),
			"lower --memory, or raise memory under [budget] in the config")
	}
	_, err := spec.Preview()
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

// checkVolumesFree keeps two agents out of one clone or one set of transcripts.
func (m Manager) checkVolumesFree(record store.Session) error {
	volumes := slices.DeleteFunc([]string{record.Workspace.Volume, record.AgentState.Volume}, isBlank)
	if len(volumes) == 0 {
		return nil
	}
	if record.Workspace.Volume == record.AgentState.Volume {
		return fmt.Errorf("--workspace and --agent-state both name the volume %s; give each its own", volumes[0])
	}
	list, err := m.List()
	for _, other := range list {
		for _, volume := range []string{other.Workspace.Volume, other.AgentState.Volume} {
			if other.Name != record.Name && !other.State.Ended() && slices.Contains(volumes, volume) {
				return text.Hint(fmt.Errorf("the volume %s belongs to %s, which is running", volume, other.Name),
					"end it with %s, or name another volume", command("stop", other.Name))
			}
		}
	}
	return err
}

type closers []io.Closer

func (c closers) Close() (err error) {
	for _, closer := range c {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// useFolders makes the session's folders, and marks those that are volumes as in use.
func useFolders(settings *config.Settings, record store.Session) (io.Closer, error) {
	dirs, err := store.Open(settings.DataDir)
	if err != nil {
		return nil, err
	}
	var held closers
	for _, folder := range []store.Folder{record.Workspace, record.AgentState} {
		if folder.Volume == "" {
			err = os.MkdirAll(folder.Path, 0o700)
		} else if volume, failed := dirs.UseVolume(folder.Volume); failed != nil {
			err = failed
		} else {
			held = append(held, volume)
		}
		if err != nil {
			return nil, errors.Join(err, held.Close())
		}
	}
	return held, nil
}

func startSupervisor(dir store.SessionDir, name string, lock store.SessionLock, notice func(string)) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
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
	// It would hold a pipe or lock that our own caller left open for hours.
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)

	supervisor := exec.Command(self, SuperviseWord, name)
	supervisor.Dir, supervisor.Stderr = "/", crashes
	supervisor.ExtraFiles = []*os.File{lock.File, socket}
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	goAhead, err := supervisor.StdinPipe()
	if err != nil {
		return err
	}
	defer goAhead.Close()
	if err := supervisor.Start(); err != nil {
		return err
	}
	// Here and not in the supervisor, because a logout may follow at once.
	if err := scope.Detach(context.Background(), supervisor.Process.Pid); err != nil && !errors.Is(err, scope.ErrNoManager) {
		notice(fmt.Sprintf("%s may end when you log out: %v", name, err))
	}
	go supervisor.Wait() //nolint:errcheck // only reaps it; the record tells how it ended
	return nil
}
