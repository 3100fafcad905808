package policy_test

import (
	"os"
	"os/exec"
	"runtime"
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
	e.Sh(`sudo mkdir -p /dev/dri && for node in kvm dri/renderD128 nvidia0 ttyUSB0; do
		sudo rm -f /dev/$node && sudo mknod -m 666 /dev/$node c 1 5; done`)
	for node, flag := range map[string]string{
		"/dev/kvm": "--allow=kvm", "/dev/dri/renderD128": "--allow=gpu", "/dev/nvidia0": "--allow=gpu",
		"/dev/ttyUSB0": "--rw=/dev/ttyUSB0",
	} {
		e.Sbx("head", "-c1", node).Fails()
		e.Sbx(flag, "head", "-c1", node).OK().Prints("\x00")
	}

	program, socket := e.Install("connect"), listen(t, "/tmp/.X11-unix/X7")
	e.Setenv("DISPLAY", ":7.0")
	e.Write("~/.Xauthority", "cookie")
	for _, mode := range []string{"--whitelist", "--blacklist"} {
		e.Sbx(mode, program, socket).Exits(1)
		e.Sbx(mode, "--allow", "display", "sh", "-c", `./connect $0 && echo $DISPLAY $(cat $XAUTHORITY)`, socket).
			OK().Prints(":7.0 cookie")
	}
}

func TestRootBlacklistHidesRootsFiles(t *testing.T) {
	e := harness.New(t)
	e.Sbx("--blacklist", "--ro", "/etc/shadow", "test", "-s", "/etc/shadow").OK()
	e.Sbx("--blacklist", "test", "-s", "/etc/shadow").Exits(1)
}
