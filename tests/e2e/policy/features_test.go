package policy_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"sylph-sbx/tests/harness"
)

// trace succeeds if it may start a child as a debugger does.
func trace() {
	child := exec.Command("true")
	child.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if child.Start() != nil {
		os.Exit(1)
	}
}

func TestAllowSystemCalls(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sbx("unshare", "--user", "true").Fails()
	e.Sbx("--allow", "userns", "unshare", "--user", "true").OK()

	// The job has every capability in the new namespace, and the masks still hold.
	e.Write("token", "private")
	e.Sbx("--allow", "userns", "--mask", "token", "unshare", "--user", "--map-current-user", "--keep-caps", "--mount",
		"sh", "-c", "echo inside; umount token; cat token").OK().Prints("inside").Omits("private")

	program := e.Install("trace")
	e.Sbx(program).Exits(1)
	e.Sbx("--allow", "ptrace", program).OK()
}

func TestAllow32Bit(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	if runtime.GOARCH != "amd64" { // many arm64 processors run no 32-bit code
		e.Sbx("--allow", "32bit", "true").OK()
		return
	}
	e.Write("exit.s", ".globl _start\n_start: mov $1, %eax\nmov $7, %ebx\nint $0x80\n")
	e.Sh("as --32 -o exit.o exit.s && ld -m elf_i386 -o exit32 exit.o")
	e.Sbx("./exit32").Exits(128 + int(syscall.SIGSYS))
	e.Sbx("--allow", "32bit", "./exit32").Exits(7)
}

// The guest has no such hardware, so each node is the zero device by another name.
func TestGuestAllowDevices(t *testing.T) {
	e := harness.New(t)
	const nodes = "kvm dri/renderD128 nvidia0 ttyUSB0"
	e.Sh(`sudo sh -c 'mkdir -p /dev/dri; for node in ` + nodes + `; do rm -f /dev/$node; mknod -m 666 /dev/$node c 1 5; done'`)
	listen(t, "/tmp/.X11-unix/X7")
	e.Setenv("DISPLAY", ":7.0")
	e.Write("~/.Xauthority", "cookie")

	const probe = `for node in ` + nodes + `; do true </dev/$node && printf '%s ' $node; done 2>/dev/null
		test -S /tmp/.X11-unix/X7 && printf 'X7 %s %s' $DISPLAY $(cat $XAUTHORITY); true`
	for flags, want := range map[string]string{
		"--allow=kvm --rw=/dev/ttyUSB0": "kvm ttyUSB0 ",
		"--allow=display":               "X7 :7.0 cookie",
		"--blacklist --allow=gpu":       "dri/renderD128 nvidia0 ",
		"--blacklist --allow=display":   "X7 :7.0 cookie",
	} {
		if got := e.Sbx(append(strings.Fields(flags), "sh", "-c", probe)...).OK().Stdout; got != want {
			t.Errorf("with %s the job has %q, want %q", flags, got, want)
		}
	}
}

func TestRootBlacklistHidesRootsFiles(t *testing.T) {
	e := harness.New(t)
	e.Sbx("--blacklist", "--ro", "/etc/shadow", "test", "-s", "/etc/shadow").OK()
	e.Sbx("--blacklist", "test", "-s", "/etc/shadow").Exits(1)
}
