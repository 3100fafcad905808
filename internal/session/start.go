package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/control"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/userbus"
	"sylph-sbx/internal/workspace"
	"sylph-sbx/overlay"
)

// scriptShown is enough columns to know a script by. More of one is more likely to hold a secret.
const scriptShown = 60

// Charge is a session that this process has recorded as queued, and must run.
// Its lock is held and its socket listens before anyone can see the record.
type Charge struct {
	Manager
	Lock    store.SessionLock
	Socket  *os.File
	Folders io.Closer // marks its volumes as in use
	Launch  Launch
	Setup   *Setup
	Record  store.Session

	answer answer
}

func (c *Charge) tell(notes ...plan.Note) {
	for _, note := range notes {
		if !c.answer.Quiet || note.Level == plan.Warning {
			c.answer.Notices = append(c.answer.Notices, note.String())
		}
	}
}

// configure is the one reading of the config that a start has.
func (c *Charge) configure(l Launch) (*config.Settings, error) {
	settings, err := l.Settings()
	if err != nil {
		return nil, err
	}
	c.answer.Quiet = settings.Quiet
	for _, line := range settings.Notices {
		c.tell(plan.Noticef("%s", line))
	}
	c.Dirs, err = c.Dirs.WithData(settings.DataDir)
	return settings, err
}

// start changes no record until it is sure that the session can run.
func (c *Charge) start(o order, settings *config.Settings, record store.Session) error {
	l := o.Launch
	setMode(&record, settings.Session, o.Terminal)
	if limit := settings.Session.MaxCost; limit > 0 && record.CostUSD >= limit {
		return text.Hint(fmt.Errorf("%s has spent %s of its budget of %s", record.Name, USD(record.CostUSD), USD(limit)),
			"pass a higher --max-cost")
	}
	claim, err := c.claimVolumes(record)
	if err != nil {
		return err
	}
	defer claim.Close()
	if c.Folders, err = useFolders(c.Dirs, record); err != nil {
		return err
	}
	if err := c.copyCheckout(&record, settings); err != nil {
		return err
	}
	s, err := NewSetup(c.Dirs, l, settings, record)
	if err == nil {
		err = errors.Join(s.check(l), checkProtected(settings.Session, record))
	}
	if err != nil {
		return err
	}
	fresh, _ := strconv.ParseBool(os.Getenv("SYLPH_FRESH"))
	l.Fresh, l.TTY = fresh || settings.Session.Fresh, o.TTY
	l.drop("fresh")
	if _, why := c.Recall(s, record, l.Fresh); why != "" {
		c.tell(plan.Noticef("starting a fresh conversation: %s", why))
	}
	c.Launch, c.Setup, record.Batch = l, s, l.Batch
	c.noteLoss(record)
	if err := c.settle(queued(record, s)); err != nil {
		return fmt.Errorf("cannot start %s: %w", record.Name, err)
	}
	c.answer.Info.Session = c.Record
	return nil
}

// settle cuts this process loose from its spawner, and writes the record.
func (c *Charge) settle(record store.Session) (err error) {
	dir, path := c.Dirs.Session(record.Name), trustedPath(c.Launch.Dir)
	if cli, missing := exec.LookPath(record.Agent); missing == nil && len(c.Setup.Settings.Agents[record.Agent].Command) == 0 &&
		!slices.ContainsFunc(path, func(entry string) bool { return filepath.Clean(entry) == filepath.Dir(cli) }) {
		c.tell(plan.Noticef("%s is passed over, since jobs can write there; to use it, make it the command of [agents.%s]",
			text.Path(cli), record.Agent))
	}
	c.tell(emptyWorkspace(c.Launch, c.Setup.Settings, record)...)
	c.tell(c.Setup.caveats(record, userbus.Detach(context.Background(), os.Getpid()))...)
	crashes, err := os.OpenFile(dir.File("supervisor.err"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer crashes.Close()
	if c.Socket, err = control.Listen(string(dir)); err != nil {
		return err
	}
	err = errors.Join(os.Setenv("PATH", strings.Join(path, ":")), os.Chdir("/"),
		unix.Dup3(int(crashes.Fd()), unix.Stdout, 0), unix.Dup3(int(crashes.Fd()), unix.Stderr, 0), c.Launch.Save(dir))
	if err == nil {
		c.Record, err = dir.Update(func(stored *store.Session) { *stored = record })
	}
	return err
}

// caveats are where a session gets less than its spawner may expect. Attached is
// why its supervisor is still in the login session, if it is.
func (s *Setup) caveats(record store.Session, attached error) (notes []plan.Note) {
	if attached != nil && !errors.Is(attached, userbus.ErrNoManager) {
		notes = append(notes, plan.Noticef("%s may end when you log out: %v", record.Name, attached))
	}
	if s.OwnLogin && !s.Agent.LoggedIn(record.AgentState.Path) {
		notes = append(notes, plan.Noticef("%s has no key or token here, so it will ask you to log in; --agent-state VOLUME keeps that login", record.Agent))
	}
	for _, line := range s.Agent.Notices(s.API) {
		notes = append(notes, plan.Noticef("%s", line))
	}
	for _, clone := range record.Clones {
		if clone.Ready {
			continue
		}
		for _, line := range workspace.Caveats(context.Background(), s.Plan.Spec.Dirs, s.Settings, clone.Source) {
			notes = append(notes, plan.Noticef("%s", line))
		}
	}
	if !record.Background && !record.Interactive {
		return notes // the rest is in the log, which the spawner follows
	}
	if errors.Is(attached, userbus.ErrNoManager) && s.Plan.Spec.Enforce == config.EnforceAuto {
		notes = append(notes, plan.Noticef("no systemd user manager: a watchdog holds the caps (accidents only)"))
	}
	return append(notes, s.Plan.Notes...)
}

// check finds the faults that a supervisor would meet only later.
func (s *Setup) check(l Launch) error {
	if err := notify.Check(s.Settings.Session.Notify, l.Dir); err != nil {
		return err
	}
	if _, inside := job.Inside(); inside {
		return text.Hint(errors.New("a session cannot start inside a sandbox"), "spawn it from the host")
	}
	if err := s.fitsBudget(); err != nil {
		return err
	}
	_, err := s.Plan.View()
	return err
}

func (s *Setup) fitsBudget() error {
	if spec := &s.Plan.Spec; spec.Limits.Memory > spec.Budget.Memory {
		return text.Hint(fmt.Errorf("a memory cap of %s never fits in the budget of %s",
			text.Bytes(spec.Limits.Memory), text.Bytes(spec.Budget.Memory)),
			"lower --memory, or raise memory under [budget] in the config")
	}
	return nil
}

// queued clears what an earlier start left in a record.
func queued(old store.Session, s *Setup) store.Session {
	record := store.Session{
		Name: old.Name, Agent: old.Agent, Interactive: old.Interactive, Background: old.Background,
		State: store.Queued, StartedAt: now(), Schedule: os.Getenv(ScheduleEnv), PID: os.Getpid(),
		Round: store.Round{Work: old.Round.Work, WorkAt: old.Round.WorkAt}, AckedAt: old.AckedAt,
		Batch: old.Batch, Tampered: old.Tampered, WallSeconds: old.WallSeconds,
		Iteration: old.Iteration, Cost: old.Cost, CPUSeconds: old.CPUSeconds, PeakMemoryBytes: old.PeakMemoryBytes,
		Workspace: old.Workspace, AgentState: old.AgentState, Clones: old.Clones,
	}
	s.Describe(&record)
	return record
}

// Describe puts in a record what the setup says of the session.
func (s *Setup) Describe(record *store.Session) {
	width := MaxDetail
	if agent.IsScript(record.Agent) {
		width = scriptShown
	}
	record.Asked = text.Line(strings.Join(strings.Fields(Redact("", s.Brief[:min(len(s.Brief), 16*MaxDetail)])), " "), width)
	record.Profile, record.MaxCostUSD = s.Settings.Profile, s.Settings.Session.MaxCost
	record.PromptFile, record.BriefSHA256 = s.Settings.Session.PromptFile, ""
	if record.PromptFile != "" {
		record.BriefSHA256 = hashBrief(s.Brief)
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
