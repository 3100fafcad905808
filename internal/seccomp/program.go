package seccomp

import (
	"encoding/binary"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data.
const (
	offsetNumber = 0
	offsetArch   = 4
)

// offsetArg locates the low half of an argument on a little-endian machine.
func offsetArg(index uint32) uint32 { return 16 + 8*index }

// A program is classic BPF, written from its end to its start. BPF only jumps
// forward, so each instruction's targets exist by the time it is written.
type program struct{ reversed []unix.SockFilter }

// A label is the place of an instruction, counted from the end.
type label int

// A numberRange sends the call numbers from first up to the next range to verdict.
type numberRange struct {
	first   uint32
	verdict label
}

func newProgram() *program {
	return &program{reversed: make([]unix.SockFilter, 0, 256)}
}

func (p *program) emit(instruction unix.SockFilter) label {
	p.reversed = append(p.reversed, instruction)
	return label(len(p.reversed) - 1)
}

// distance is how many instructions the one about to be written must skip.
func (p *program) distance(to label) uint8 {
	skip := len(p.reversed) - 1 - int(to)
	if skip > math.MaxUint8 {
		panic("seccomp: the tables have outgrown a conditional jump") // tests build every variant
	}
	return uint8(skip)
}

// before writes an instruction that falls through to next.
func (p *program) before(next label, instruction unix.SockFilter) label {
	if p.distance(next) != 0 {
		panic("seccomp: an instruction must be written right after its successor")
	}
	return p.emit(instruction)
}

func (p *program) ret(action uint32) label {
	return p.emit(unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action})
}

func (p *program) load(offset uint32, next label) label {
	return p.before(next, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
}

func (p *program) and(mask uint32, next label) label {
	return p.before(next, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask})
}

func (p *program) branch(test uint16, operand uint32, yes, no label) label {
	return p.emit(unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: operand, Jt: p.distance(yes), Jf: p.distance(no)})
}

func (p *program) oneOf(values []uint32, yes, no label) label {
	for _, value := range values {
		no = p.branch(unix.BPF_JEQ, value, yes, no)
	}
	return no
}

// search writes a binary search over sorted ranges. The kernel runs a new
// filter once for every call number, so a short path also shortens start-up.
func (p *program) search(ranges []numberRange) label {
	if len(ranges) == 1 {
		return ranges[0].verdict
	}
	middle := len(ranges) / 2
	upper, lower := p.search(ranges[middle:]), p.search(ranges[:middle])
	return p.branch(unix.BPF_JGE, ranges[middle].first, upper, lower)
}

func (p *program) bytes() []byte {
	out := make([]byte, 0, unix.SizeofSockFilter*len(p.reversed))
	for _, instruction := range slices.Backward(p.reversed) {
		out = binary.LittleEndian.AppendUint16(out, instruction.Code)
		out = append(out, instruction.Jt, instruction.Jf)
		out = binary.LittleEndian.AppendUint32(out, instruction.K)
	}
	return out
}
