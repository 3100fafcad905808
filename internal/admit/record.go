package admit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/text"
)

type state int32

const (
	vacant state = iota
	running
	awaitsMemory // holds up the queue behind it
	awaitsLock   // keeps its place, but lets those behind it pass
)

// flags qualify the state running.
type flags int32

const (
	paused flags = 1 << iota
	idle
	capsOnly
)

// header is the part of a record that every starting job reads. It is stored
// field by field, little-endian, so any change here is a change of format.
type header struct {
	State   state
	Flags   flags
	PID     int64
	Arrived int64 // nanoseconds since boot
	Since   int64 // Unix nanoseconds at which it began to wait, or to run

	Memory int64
	CPUs   float64
	Tasks  int64
	Budget int64

	UsedMemory int64
	UsedCPUs   float64
	UsedTasks  int64
	UsedTime   time.Duration

	Affinity unix.CPUSet
}

func newHeader(request Request) header {
	h := header{
		State:   awaitsLock,
		PID:     int64(os.Getpid()),
		Arrived: sinceBoot(),
		Since:   time.Now().UnixNano(),
		Memory:  request.Limits.Memory,
		CPUs:    request.Limits.CPUs,
		Tasks:   int64(request.Limits.Tasks),
		Budget:  request.Budget,
	}
	h.setFlag(capsOnly, request.CapsOnly)
	if request.Queue {
		h.State = awaitsMemory
	}
	return h
}

func (h *header) setFlag(flag flags, on bool) {
	if h.Flags &^= flag; on {
		h.Flags |= flag
	}
}

// details are a record's text, stored as strings that each end in NUL.
type details struct {
	locks                                             []string
	command, session, enforcedBy, waitingFor, project string
}

func newDetails(request Request) details {
	return details{
		locks:   slices.Compact(slices.Sorted(slices.Values(request.Locks))),
		command: commandName(request.Argv),
		session: request.Session,
		project: request.Project,
	}
}

// encode fills one slot. Only a project path of over 2,000 bytes is cut.
func (d details) encode() []byte {
	slot := make([]byte, detailsSize)
	copy(slot, strings.Join([]string{
		strings.Join(d.locks, "/"), d.command, d.session, d.enforcedBy, d.waitingFor, d.project,
	}, "\x00"))
	return slot
}

func decodeDetails(slot []byte) details {
	var parts [7]string // the last is the padding
	copy(parts[:], strings.SplitN(string(slot), "\x00", len(parts)))
	return details{
		locks:   strings.FieldsFunc(parts[0], func(r rune) bool { return r == '/' }),
		command: parts[1], session: parts[2], enforcedBy: parts[3], waitingFor: parts[4], project: parts[5],
	}
}

// commandName gives "cargo build". Further arguments may be secret, and the
// record outlives the job.
func commandName(argv []string) string {
	if len(argv) == 0 {
		return ""
	}
	name := text.Line(filepath.Base(argv[0]), 40)
	if len(argv) > 1 && isSubcommand(argv[1]) {
		name += " " + argv[1]
	}
	return name
}

func isSubcommand(word string) bool {
	return word != "" && len(word) <= 16 && word[0] != '-' && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz-") == ""
}
