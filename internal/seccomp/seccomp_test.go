package seccomp

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// machine loads a filter into a BPF interpreter and returns its verdict on a call.
func machine(t *testing.T, goarch string, options Options) func(audit, number uint32, args ...uint64) uint32 {
	t.Helper()
	var instructions []bpf.Instruction
	for raw := range slices.Chunk(filterFor(goarch, options), unix.SizeofSockFilter) {
		instructions = append(instructions, bpf.RawInstruction{
			Op: binary.LittleEndian.Uint16(raw), Jt: raw[2], Jf: raw[3], K: binary.LittleEndian.Uint32(raw[4:]),
		}.Disassemble())
	}
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	return func(audit, number uint32, args ...uint64) uint32 {
		// The interpreter loads each word in network order.
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data, number)
		binary.BigEndian.PutUint32(data[4:], audit)
		for i, arg := range args {
			binary.BigEndian.PutUint32(data[16+8*i:], uint32(arg))
			binary.BigEndian.PutUint32(data[20+8*i:], uint32(arg>>32))
		}
		verdict, err := vm.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(verdict)
	}
}

var testABIs = [4]struct {
	goarch string
	audit  uint32
	spans  []span
}{
	{"amd64", unix.AUDIT_ARCH_X86_64, spansAmd64[:]},
	{"arm64", unix.AUDIT_ARCH_AARCH64, spansArm64[:]},
	{"amd64", unix.AUDIT_ARCH_I386, spans386[:]},
	{"arm64", unix.AUDIT_ARCH_ARM, spansArm[:]},
}

// From the kernel's tables, in the order of testABIs.
var callNumbers = map[string][4]uint32{
	"read": {0, 63, 3, 3}, "fstatat": {262, 79, 300, 327}, "ioctl": {16, 29, 54, 54},
	"clone": {56, 220, 120, 120}, "clone3": {435, 435, 435, 435}, "unshare": {272, 97, 310, 337},
	"mount": {165, 40, 21, 21}, "setns": {308, 268, 346, 375}, "fsopen": {430, 430, 430, 430},
	"ptrace": {101, 117, 26, 26}, "personality": {135, 92, 136, 136}, "keyctl": {250, 219, 288, 311},
	"bpf": {321, 280, 357, 386}, "io_uring_setup": {425, 425, 425, 425}, "socket": {41, 198, 359, 281},
	"sched_setaffinity": {203, 122, 241, 241}, "fchownat": {260, 54, 298, 325}, "setgroups": {116, 159, 206, 206},
	"mknodat": {259, 33, 297, 324}, "landlock_restrict_self": {446, 446, 446, 446},
	"close_range": {436, 436, 436, 436}, "pidfd_open": {434, 434, 434, 434}, "pidfd_send_signal": {424, 424, 424, 424},
	"prctl": {157, 167, 172, 172}, "prlimit64": {302, 261, 340, 369}, "setsid": {112, 157, 66, 66},
}

func TestVerdicts(t *testing.T) {
	userns, ptrace, root := Options{Userns: true}, Options{Ptrace: true}, Options{FakeRoot: true}
	for _, c := range []struct {
		call    string
		args    []uint64
		plain   uint32
		options Options
		varied  uint32
	}{
		{"read", nil, allow, root, allow},
		{"fstatat", nil, allow, root, allow},
		{"landlock_restrict_self", nil, allow, root, allow},
		{"close_range", nil, allow, root, allow},
		{"pidfd_open", nil, allow, root, allow},
		{"pidfd_send_signal", nil, allow, root, allow},
		{"prctl", nil, allow, root, allow},
		{"prlimit64", nil, allow, root, allow},
		{"setsid", nil, allow, root, allow},
		{"keyctl", nil, eperm, userns, eperm},
		{"bpf", nil, eperm, userns, eperm},
		{"io_uring_setup", nil, enosys, userns, enosys},
		{"ioctl", []uint64{0, unix.TIOCGWINSZ}, allow, ptrace, allow},
		{"ioctl", []uint64{0, unix.TIOCSTI}, eperm, ptrace, eperm},
		{"ioctl", []uint64{0, 1<<32 | unix.TIOCSTI}, eperm, userns, eperm},
		{"ioctl", []uint64{0, unix.TIOCLINUX}, eperm, userns, eperm},
		{"socket", []uint64{unix.AF_INET6}, allow, userns, allow},
		{"socket", []uint64{unix.AF_NETLINK, 0, unix.NETLINK_ROUTE}, allow, userns, allow},
		{"socket", []uint64{unix.AF_NETLINK, 0, unix.NETLINK_AUDIT}, einval, userns, einval},
		{"socket", []uint64{unix.AF_ALG}, efamily, userns, efamily},
		{"socket", []uint64{1<<32 | unix.AF_VSOCK}, efamily, userns, efamily},
		{"clone", []uint64{unix.CLONE_VM | uint64(unix.SIGCHLD)}, allow, userns, allow},
		{"clone", []uint64{unix.CLONE_NEWUSER}, eperm, userns, allow},
		{"clone3", nil, enosys, userns, allow},
		{"unshare", []uint64{unix.CLONE_FS}, allow, userns, allow},
		{"unshare", []uint64{unix.CLONE_NEWUSER}, eperm, userns, allow},
		{"mount", nil, eperm, userns, allow},
		{"fsopen", nil, eperm, userns, allow},
		{"setns", nil, eperm, userns, allow},
		{"ptrace", nil, eperm, ptrace, allow},
		{"personality", []uint64{0xffffffff}, allow, ptrace, allow},
		{"personality", []uint64{0x40000 /* no address randomization */}, allow, ptrace, allow},
		{"personality", []uint64{0x400000 /* what is readable is executable */}, eperm, ptrace, allow},
		{"sched_setaffinity", nil, allow, Options{FakeAffinity: true}, succeed},
		{"fchownat", nil, allow, root, succeed},
		{"setgroups", nil, allow, root, succeed},
		{"mknodat", []uint64{0, 0, unix.S_IFCHR | 0o666}, allow, root, succeed},
		{"mknodat", []uint64{0, 0, unix.S_IFIFO | 0o666}, allow, root, allow},
	} {
		for i, abi := range testABIs {
			for options, want := range map[Options]uint32{{}: c.plain, c.options: c.varied} {
				options.Compat32 = i >= 2
				if got := machine(t, abi.goarch, options)(abi.audit, callNumbers[c.call][i], c.args...); got != want {
					t.Errorf("%s%x on ABI %#x with %+v: got %#x, want %#x", c.call, c.args, abi.audit, options, got, want)
				}
			}
		}
	}
}

func TestOtherABIs(t *testing.T) {
	amd64 := machine(t, "amd64", Options{})
	for what, verdicts := range map[string][2]uint32{
		"i386":    {amd64(unix.AUDIT_ARCH_I386, 3), kill},
		"x32":     {amd64(unix.AUDIT_ARCH_X86_64, 0x40000000), enosys},
		"arm":     {machine(t, "arm64", Options{})(unix.AUDIT_ARCH_ARM, 3), kill},
		"set_tls": {machine(t, "arm64", Options{Compat32: true})(unix.AUDIT_ARCH_ARM, 0xf0005), allow},
	} {
		if verdicts[0] != verdicts[1] {
			t.Errorf("%s: got %#x, want %#x", what, verdicts[0], verdicts[1])
		}
	}
}

func TestEveryVariantFollowsTheTables(t *testing.T) {
	fixed := map[class]uint32{unknown: enosys, allowed: allow, denied: eperm}
	for bits := range 32 {
		options := Options{bits&1 != 0, bits&2 != 0, bits&4 != 0, bits&8 != 0, bits&16 != 0, false}
		for i, abi := range testABIs {
			verdict := machine(t, abi.goarch, options)
			for j, s := range abi.spans {
				want, isFixed := fixed[s.class]
				if i >= 2 && !options.Compat32 {
					want, isFixed = kill, true
				}
				last := ^uint32(0)
				if j+1 < len(abi.spans) {
					last = abi.spans[j+1].first - 1
				}
				if isFixed && (verdict(abi.audit, s.first) != want || verdict(abi.audit, last) != want) {
					t.Errorf("calls %d to %d on ABI %#x with %+v do not get %#x", s.first, last, abi.audit, options, want)
				}
			}
		}
	}
}

func TestWatchingAllowsNoMore(t *testing.T) {
	for _, abi := range testABIs {
		plain, watched := machine(t, abi.goarch, Options{Compat32: true}), machine(t, abi.goarch, Options{Compat32: true, Watched: true})
		for number := range uint32(600) {
			want := plain(abi.audit, number)
			if want == eperm {
				want = notify
			}
			if got := watched(abi.audit, number); got != want {
				t.Errorf("call %d on ABI %#x gets %#x, not %#x", number, abi.audit, got, want)
			}
		}
	}
	for bits := range 32 { // none outgrows a jump
		for _, goarch := range []string{"amd64", "arm64"} {
			filterFor(goarch, Options{bits&1 != 0, bits&2 != 0, bits&4 != 0, bits&8 != 0, bits&16 != 0, true}, make([]uint32, 40)...)
		}
	}
}

func BenchmarkFilter(b *testing.B) {
	for _, options := range []Options{{}, {Compat32: true}} {
		b.Run(fmt.Sprint("32bit=", options.Compat32), func(b *testing.B) {
			for b.Loop() {
				Filter(options)
			}
			b.ReportMetric(float64(len(Filter(options))/unix.SizeofSockFilter), "instructions")
		})
	}
}
