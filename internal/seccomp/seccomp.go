// Package seccomp builds the system call filter of a sandbox.
//
// The rules come from containers/common's default profile. The program in gen
// sorts each call into a class ahead of time and writes tables.go; this package
// decides what each class gets under the given Options.
package seccomp

//go:generate go run ./gen

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Options vary the filter. They are sandbox.Syscalls, which explains each.
type Options struct {
	Userns, Ptrace, Compat32, FakeAffinity, FakeRoot, Watched bool
}

// Filter returns the program for bwrap's --seccomp on this architecture.
func Filter(options Options) []byte {
	return filterFor(runtime.GOARCH, options)
}

// A class is a set of calls that are always treated alike.
type class uint8

const (
	unknown class = iota // ENOSYS, so that programs fall back to an older call
	allowed
	denied
	mounting // only of use in a nested user namespace
	tracing
	cloning // may make namespaces, by flags in the first argument
	cloning3
	affinity
	owning // changes an owner or an identity
	ioctl
	socket
	personality
	mknod
	mknodat
)

// A span gives the class of the call numbers from first up to the next span.
type span struct {
	first uint32
	class class
}

const (
	allow   = unix.SECCOMP_RET_ALLOW
	kill    = unix.SECCOMP_RET_KILL_PROCESS
	notify  = unix.SECCOMP_RET_USER_NOTIF // ENOSYS if nobody listens
	succeed = unix.SECCOMP_RET_ERRNO      // with errno 0
	eperm   = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	einval  = unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)
	enosys  = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	efamily = unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)

	audit64Bit = 1 << 31 // in the number of an ABI
	// addrNoRandomize is what setarch -R asks for, as sanitizers and benchmarks do. It weakens only the job itself.
	addrNoRandomize = 0x40000

	namespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWTIME
)

// filterFor passes a listener the watched calls of the native ABI.
func filterFor(goarch string, options Options, watched ...uint32) []byte {
	p := newProgram()
	otherwise := p.ret(kill)
	// On any other architecture no ABI matches, so nothing runs.
	for _, abi := range []struct {
		goarch string
		audit  uint32
		spans  []span
		wanted bool
	}{
		{"amd64", unix.AUDIT_ARCH_I386, spans386[:], options.Compat32},
		{"amd64", unix.AUDIT_ARCH_X86_64, spansAmd64[:], true},
		{"arm64", unix.AUDIT_ARCH_ARM, spansArm[:], options.Compat32},
		{"arm64", unix.AUDIT_ARCH_AARCH64, spansArm64[:], true},
	} {
		if abi.goarch == goarch && abi.wanted {
			verdict := p.search(options.ranges(p, abi.spans))
			if len(watched) > 0 && abi.audit&audit64Bit != 0 {
				verdict = p.oneOf(watched, p.ret(notify), verdict)
			}
			calls := p.load(offsetNumber, verdict)
			otherwise = p.branch(unix.BPF_JEQ, abi.audit, calls, otherwise)
		}
	}
	p.load(offsetArch, otherwise)
	return p.bytes()
}

// ranges emits the verdict of each class and joins neighbours that share one.
func (o Options) ranges(p *program, spans []span) []numberRange {
	verdicts := o.verdicts(p)
	ranges := make([]numberRange, 0, len(spans))
	for _, s := range spans {
		if len(ranges) == 0 || ranges[len(ranges)-1].verdict != verdicts[s.class] {
			ranges = append(ranges, numberRange{s.first, verdicts[s.class]})
		}
	}
	return ranges
}

// verdicts emits the code that ends the filter for each class. Every argument
// tested is 32 bits wide to the kernel, so only those bits are compared.
func (o Options) verdicts(p *program) [mknodat + 1]label {
	refusal := eperm
	if o.Watched { // an errno would win over the watcher's verdict
		refusal = notify
	}
	yes, no, absent := p.ret(allow), p.ret(refusal), p.ret(enosys)
	v := [...]label{
		unknown: absent, allowed: yes, denied: no,
		mounting: yes, cloning: yes, cloning3: yes, tracing: yes, personality: yes,
		affinity: yes, owning: yes, mknod: yes, mknodat: yes,
	}
	// These two type into a terminal.
	v[ioctl] = p.load(offsetArg(1), p.oneOf([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, no, yes))
	v[socket] = socketVerdict(p, yes)
	if !o.Userns {
		v[mounting] = no
		v[cloning] = p.load(offsetArg(0), p.branch(unix.BPF_JSET, namespaceFlags, no, yes))
		v[cloning3] = absent // its flags are out of a filter's sight; libc falls back to clone
	}
	if !o.Ptrace {
		v[tracing] = no
		v[personality] = p.load(offsetArg(0), p.oneOf(append(personalities[:], addrNoRandomize), yes, no))
	}
	if o.FakeAffinity {
		v[affinity] = p.ret(succeed)
	}
	if o.FakeRoot {
		v[owning] = p.ret(succeed)
		v[mknod] = ifDevice(p, 1, v[owning], yes)
		v[mknodat] = ifDevice(p, 2, v[owning], yes)
	}
	return v
}

// socketVerdict lists families where the profile excludes some: AF_VSOCK leaves
// a network namespace, and the rare ones, AF_ALG among them, load kernel modules.
func socketVerdict(p *program, yes label) label {
	// EINVAL tells PAM and shadow's tools that there is no audit log to write to.
	netlink := p.load(offsetArg(2), p.branch(unix.BPF_JEQ, unix.NETLINK_AUDIT, p.ret(einval), yes))
	rest := p.branch(unix.BPF_JEQ, unix.AF_NETLINK, netlink, p.ret(efamily))
	return p.load(offsetArg(0), p.oneOf([]uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6}, yes, rest))
}

// ifDevice tests a mode argument, so that mkfifo still makes a pipe.
func ifDevice(p *program, modeArg uint32, device, other label) label {
	test := p.oneOf([]uint32{unix.S_IFCHR, unix.S_IFBLK}, device, other)
	return p.load(offsetArg(modeArg), p.and(unix.S_IFMT, test))
}
