package job

import (
	"io"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
)

// Observer hears what the user should know of a job. Every job has one, so that
// no caller can drop a warning. Its methods may be called from any goroutine.
type Observer interface {
	Note(plan.Note)
	Waiting(why string)  // for a lock or the budget
	Refused(host string) // the gateway did not let the job reach HOST:PORT
}

// Tell is an Observer for which everything is a note.
type Tell func(plan.Note)

// Note passes the note on.
func (t Tell) Note(note plan.Note) { t(note) }

// Waiting passes the reason on as a notice.
func (t Tell) Waiting(why string) { t(plan.Note{Text: why}) }

// Refused does nothing: an audit lists the refusals at the end.
func (Tell) Refused(string) {}

// Print returns an Observer that writes lines to w: if quiet, only the warnings.
func Print(w io.Writer, quiet bool) Tell {
	return func(note plan.Note) {
		if !quiet || note.Level == plan.Warning {
			text.Tell(w, note.String())
		}
	}
}

func (j *Job) notice(line string) { j.observer.Note(plan.Note{Text: line}) }

func (j *Job) tell(notes []plan.Note) {
	for _, note := range notes {
		j.observer.Note(note)
	}
}
