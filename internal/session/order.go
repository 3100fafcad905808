package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// SuperviseWord is the argument that must lead to package supervise.
const SuperviseWord = "--supervise"

// order asks a new supervisor to start a session. That process alone reads the
// config, so what it checks is what it runs.
type order struct {
	Launch   Launch // for a resume, only the further flags
	Agent    string
	Resume   string // the name of an ended session
	Step     *int   // of that session, to go back to
	Many     bool   // --count counts
	Terminal bool
	TTY      string
}

// answer is what the supervisor makes of an order.
type answer struct {
	Info    Info
	Batch   string // with Names, in place of a session
	Names   []string
	Quiet   bool
	Notices []string
	Error   string
	Hints   []string
}

// place starts a supervisor, and returns once that has recorded the session or refused it.
func (o order) place(notice func(string)) (Info, error) {
	a, err := o.ask(notice)
	return a.Info, err
}

func (o order) ask(notice func(string)) (a answer, err error) {
	o.TTY = notify.TerminalName()
	supervisor := exec.Command(host.Self, SuperviseWord)
	supervisor.Args[0] = os.Args[0]
	from, err := supervisor.StdoutPipe()
	if err != nil {
		return a, err
	}
	supervisor.Stderr = supervisor.Stdout
	to, err := host.StartDetached(supervisor)
	if err != nil {
		return a, fmt.Errorf("cannot start a supervisor: %w", err)
	}
	err = errors.Join(json.NewEncoder(to).Encode(o), to.Close())
	said, _ := io.ReadAll(from) // what is missing fails below
	go supervisor.Wait()        //nolint:errcheck // only reaps it; the record tells how it ended
	if err != nil || json.Unmarshal(said, &a) != nil {
		return a, fmt.Errorf("the supervisor ended at its start: %s", text.Line(string(said), MaxDetail))
	}
	for _, line := range a.Notices {
		if notice != nil {
			notice(line)
		}
	}
	if a.Error != "" {
		err = errors.New(a.Error)
	}
	for _, hint := range a.Hints {
		err = text.Hint(err, "%s", hint)
	}
	a.Info.Quiet = a.Quiet
	return a, err
}

// TakeCharge reads the order on stdin, carries it out and answers it. Without
// a Charge there is no session, and its spawner has been told why.
func TakeCharge() (*Charge, error) {
	var o order
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 || json.NewDecoder(os.Stdin).Decode(&o) != nil {
		return nil, fmt.Errorf("%s is for sylph-sbx's own use", SuperviseWord)
	}
	// On another descriptor, a spawner that has gone brings no SIGPIPE.
	fd, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	spawner := os.NewFile(uintptr(fd), "spawner")
	defer spawner.Close()

	c := new(Charge)
	carryOut := c.spawn
	if o.Resume != "" {
		carryOut = c.resume
	}
	if c.Dirs, err = store.Open(""); err == nil {
		err = carryOut(o)
	}
	if err != nil {
		c.answer.Error, c.answer.Hints = err.Error(), text.Hints(err)
	}
	_ = json.NewEncoder(spawner).Encode(c.answer) // the session goes on without its spawner
	if err != nil || c.Setup == nil {
		return nil, nil
	}
	return c, nil
}
