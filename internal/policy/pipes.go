package policy

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sylph-sbx/internal/plan"
	"sylph-sbx/overlay"
)

// pipes passes on the descriptors that the command line or make names. Any other
// could be a way out that nobody chose.
func (p *planner) pipes() error {
	for _, number := range namedDescriptors(p.Argv) {
		switch file, mode := p.inherited(number); {
		case file == nil:
		case mode == syscall.O_RDWR || file.Mode().Type()&^fs.ModeNamedPipe != 0:
			p.notice("/dev/fd/%d stays outside: only a pipe or file that is open one way is passed on", number)
		case mode == syscall.O_RDONLY:
			p.passPipe(number, plan.Inward)
		default:
			p.passPipe(number, plan.Outward)
		}
	}
	for _, variable := range []string{"MAKEFLAGS", "CARGO_MAKEFLAGS"} {
		p.jobserver(p.Host.Getenv(variable))
	}
	return nil
}

// namedDescriptors finds /dev/fd/N as bash writes it, and /proc/self/fd/N as zsh does.
func namedDescriptors(argv []string) (numbers []int) {
	for _, arg := range argv {
		for _, rest := range strings.Split(strings.ReplaceAll(arg, "/proc/self/fd/", "/dev/fd/"), "/dev/fd/")[1:] {
			digits := strings.TrimSuffix(rest, strings.TrimLeft(rest, "0123456789"))
			if number, err := strconv.Atoi(digits); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(numbers)))
}

// inherited returns what our caller left open at a descriptor, and its access mode.
// Those that we opened ourselves close on exec.
func (p *planner) inherited(number int) (fs.FileInfo, int) {
	if number <= 2 {
		return nil, 0
	}
	about, _ := p.Host.ReadFile(fmt.Sprint("/proc/self/fdinfo/", number))
	var position, flags int
	if _, err := fmt.Sscanf(string(about), "pos: %d\nflags: %o", &position, &flags); err != nil || flags&syscall.O_CLOEXEC != 0 {
		return nil, 0
	}
	file, _ := p.Host.Stat(fmt.Sprint("/proc/self/fd/", number))
	return file, flags & syscall.O_ACCMODE
}

func (p *planner) passPipe(number int, way plan.Way) {
	if !slices.ContainsFunc(p.Spec.Pipes, func(pipe plan.Pipe) bool { return pipe.Number == number }) {
		p.Spec.Pipes = append(p.Spec.Pipes, plan.Pipe{Number: number, Way: way})
	}
}

// jobserver lets in the pipe that holds make's tokens. The variable outlives the
// descriptors, so they count only as the two ends of one pipe.
func (p *planner) jobserver(flags string) {
	var address string
	options, _, _ := strings.Cut(flags, " -- ")
	for option := range strings.FieldsSeq(options) {
		if name, value, _ := strings.Cut(option, "="); name == "--jobserver-auth" || name == "--jobserver-fds" {
			address = value
		}
	}
	if path, named := strings.CutPrefix(address, "fifo:"); named {
		p.namedJobserver(path)
		return
	}
	var read, write int
	_, _ = fmt.Sscanf(address, "%d,%d", &read, &write) // then one is 0, which is not ours to pass
	from, _ := p.inherited(read)
	to, _ := p.inherited(write)
	if from != nil && to != nil && from.Mode().Type() == fs.ModeNamedPipe && os.SameFile(from, to) {
		p.passPipe(read, plan.BothWays)
		p.passPipe(write, plan.BothWays)
	}
}

func (p *planner) namedJobserver(path string) {
	file, err := p.Host.Lstat(path)
	known := slices.ContainsFunc(p.Spec.Mounts, func(m overlay.Mount) bool { return m.Source == path })
	if err == nil && !known && filepath.IsAbs(path) && file.Mode().Type() == fs.ModeNamedPipe {
		// A pipe can be written through a read-only mount.
		p.mount(overlay.Mount{Phase: overlay.Runtime, Kind: overlay.ReadOnly, Source: path, Rule: "make's jobserver"})
	}
}
