package harness

import (
	"cmp"
	"context"
	"log"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Place is who runs a program, and on what.
type Place string

// The places. Their values end the sentence "the tests ...".
const (
	User    Place = "as an unprivileged user"
	Root    Place = "as root"
	Manager Place = "with the host's user manager"
	Guest   Place = "in the guest"
)

// WithSystemd returns Manager if this user has one that can apply every cap,
// else Guest.
var WithSystemd = sync.OnceValue(func() Place {
	group, err := output("", "systemctl", "--user", "show", "--value", "--property=ControlGroup")
	if err != nil || os.Getuid() == 0 || guestArch != "" {
		return Guest
	}
	controllers, _ := os.ReadFile(filepath.Join("/sys/fs/cgroup", group, "cgroup.controllers"))
	for _, needed := range []string{"cpu", "memory", "pids"} {
		if !slices.Contains(strings.Fields(string(controllers)), needed) {
			return Guest
		}
	}
	return Manager
})

// Rerun runs this program again in a place, with our standard output and error.
func (s *Stage) Rerun(place Place, args ...string) error {
	argv, err := s.commandLine(place, args)
	if err != nil {
		return err
	}
	// Descriptors that the starter's shell left open are no part of a test.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return err
	}
	// Outlive the signals that end a run, so that the stage is removed. Catching
	// them also keeps the tests from inheriting that they are ignored, as under nohup.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer stop()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err = cmd.Run(); ctx.Err() != nil {
		s.Close()
		log.Fatal(context.Cause(ctx))
	}
	return err
}

func (s *Stage) commandLine(place Place, args []string) ([]string, error) {
	if place == Guest || guestArch != "" {
		// Where every test runs in the guest, each still has the user that its place names.
		as := map[Place]string{User: "env -u XDG_RUNTIME_DIR -u DBUS_SESSION_BUS_ADDRESS", Root: "sudo env"}[place]
		script := `stage=$PWD; cd package && exec ` + cmp.Or(as, "env") +
			` SBX_TEST_STAGE="$stage" PATH="$stage/bin:$stage/bwrap/$0:$PATH" "$stage/self" "$@"`
		guest := filepath.Join(s.repo, "tests/guest/guest")
		return append([]string{guest, "run", s.Dir, "sh", "-c", script, string(s.bwrap)}, args...), nil
	}
	host, err := findToolchains()
	if err != nil {
		return nil, err
	}
	argv := []string{"env"}
	if place != Manager {
		argv = append(argv, "-u", "XDG_RUNTIME_DIR", "-u", "DBUS_SESSION_BUS_ADDRESS")
	}
	path := append([]string{s.Dir + "/bin", s.Dir + "/bwrap/" + string(s.bwrap),
		s.tools() + "/bin", s.tools() + "/agents/node_modules/.bin"}, host.path...)
	argv = append(argv, stageVariable+"="+s.Dir, "SBX_TEST_REPO="+s.repo, "PATH="+strings.Join(path, ":"),
		"SBX_TEST_CARGO="+host.cargo, "SBX_TEST_RUSTUP="+host.rustup, "SBX_TEST_GOMODCACHE="+host.goModules, s.Dir+"/self")
	argv = append(argv, args...)
	switch isRoot := os.Getuid() == 0; {
	case place == User && isRoot:
		return append(s.dropPrivileges(host), argv...), nil
	case place == Root && !isRoot:
		// Root of a user namespace would not do: the kernel holds it to a user's limits.
		return append([]string{"sudo", "--non-interactive"}, argv...), nil
	}
	return argv, nil
}

// asTester runs a command as an ordinary user, who exists only in this mount
// namespace. Each folder before -- that lies below a closed one, as a rule
// /root, is shown through an open stand-in for that folder.
const asTester = `
stage=$1 id=54321; shift
install -d -o $id -g $id "$stage/home"
{ cat /etc/passwd; echo "tester:*:$id:$id::$stage/home:/bin/sh"; } >"$stage/passwd"
{ cat /etc/group; echo "tester:*:$id:"; } >"$stage/group"
mount --bind "$stage/passwd" /etc/passwd
mount --bind "$stage/group" /etc/group
echo tester:3000000:65536 >"$stage/subids" # for Buildah, a rival in the benchmarks
for file in /etc/subuid /etc/subgid; do [ ! -e $file ] || mount --bind "$stage/subids" $file; done
mkdir -p "$stage/open"
mount -t tmpfs -o mode=755 open "$stage/open"
declare -A closed
while [ "$1" != -- ]; do
	closed[$1]=
	mkdir -p "$stage/open$2"
	mount --bind "$2" "$stage/open$2"
	shift 2
done
shift
for dir in "${!closed[@]}"; do mount --rbind "$stage/open$dir" "$dir"; done
umount --lazy "$stage/open"
cd "$PWD"
HOME=$stage/home USER=tester LOGNAME=tester exec setpriv --reuid $id --regid $id --clear-groups --pdeathsig keep "$@"
`

// dropPrivileges returns the wrapper through which root runs a command as a
// user who can reach the checkout and the toolchains.
func (s *Stage) dropPrivileges(host toolchains) []string {
	argv := []string{"unshare", "--mount", "bash", "-ec", asTester, "harness", s.Dir}
	for _, dir := range append([]string{s.repo, s.tools()}, host.folders()...) {
		if _, err := os.Stat(dir); err == nil && closedAncestor(dir) != "" {
			argv = append(argv, closedAncestor(dir), dir)
		}
	}
	return append(argv, "--")
}

// closedAncestor returns the topmost folder above path that others cannot enter.
func closedAncestor(path string) (closed string) {
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
			closed = dir
		}
	}
	return closed
}

// toolchains are those of the user who started the tests.
type toolchains struct {
	goRoot, goModules, cargo, rustup, node string
	path                                   []string // without that user's home, but for Go and node
}

func findToolchains() (toolchains, error) {
	goFolders, err := output("", "go", "env", "GOROOT", "GOMODCACHE")
	if err != nil {
		return toolchains{}, err
	}
	home := os.Getenv("HOME")
	found := toolchains{
		cargo:  cmp.Or(os.Getenv("CARGO_HOME"), home+"/.cargo") + "/bin",
		rustup: cmp.Or(os.Getenv("RUSTUP_HOME"), home+"/.rustup"),
		node:   "/usr",
	}
	found.goRoot, found.goModules, _ = strings.Cut(goFolders, "\n")
	found.path = []string{found.goRoot + "/bin"}
	if node, err := exec.LookPath("node"); err == nil && strings.HasPrefix(node, home+"/") {
		found.node = filepath.Dir(filepath.Dir(resolved(node)))
		found.path = append(found.path, found.node+"/bin")
	}
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin") {
		if filepath.IsAbs(dir) && !strings.HasPrefix(dir, home+"/") && !slices.Contains(found.path, dir) {
			found.path = append(found.path, dir)
		}
	}
	return found, nil
}

func (t toolchains) folders() []string {
	return []string{t.goRoot, t.goModules, t.cargo, t.rustup, t.node}
}
