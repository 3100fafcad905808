package harness

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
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
	if err != nil || os.Getuid() == 0 {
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
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return cmd.Run()
}

func (s *Stage) commandLine(place Place, args []string) ([]string, error) {
	bwrap := "SBX_TEST_BWRAP=" + cmp.Or(os.Getenv("SBX_TEST_BWRAP"), string(NewBwrap))
	if place == Guest {
		const script = `export SBX_TEST_STAGE=$PWD PATH=$PWD/bin:$PWD/bwrap/$SBX_TEST_BWRAP:$PATH
			cd package && exec "$SBX_TEST_STAGE/self" "$@"`
		guest := filepath.Join(s.repo, "tests/guest/guest")
		return append([]string{guest, "run", s.Dir, "env", bwrap, "sh", "-c", script, "sh"}, args...), nil
	}
	host, err := findToolchains()
	if err != nil {
		return nil, err
	}
	argv := []string{"env"}
	if place != Manager {
		argv = append(argv, "-u", "XDG_RUNTIME_DIR", "-u", "DBUS_SESSION_BUS_ADDRESS")
	}
	path := append([]string{s.Dir + "/bin", s.Dir + "/bwrap/" + strings.TrimPrefix(bwrap, "SBX_TEST_BWRAP="),
		s.tools() + "/bin", s.tools() + "/agents/node_modules/.bin"}, host.path...)
	argv = append(argv, bwrap, stageVariable+"="+s.Dir, "SBX_TEST_REPO="+s.repo, "PATH="+strings.Join(path, ":"),
		"SBX_TEST_CARGO="+host.cargo, "SBX_TEST_RUSTUP="+host.rustup, "SBX_TEST_GOMODCACHE="+host.goModules, s.Dir+"/self")
	argv = append(argv, args...)
	switch isRoot := os.Getuid() == 0; {
	case place == User && isRoot:
		wrapper, err := s.dropPrivileges(host)
		return append(wrapper, argv...), err
	case place == Root && !isRoot:
		return append([]string{"unshare", "--map-root-user"}, argv...), nil
	}
	return argv, nil
}

// dropPrivileges returns a wrapper that runs a command as an ordinary user.
// That user exists only in a private mount namespace, where the checkout and
// the toolchains can be reached even if they lie below a closed folder: /root.
func (s *Stage) dropPrivileges(host toolchains) ([]string, error) {
	const id = "54321"
	argv := []string{"bwrap", "--dev-bind", "/", "/"}
	for name, entry := range map[string]string{
		"passwd": "tester:*:" + id + ":" + id + "::" + s.Dir + "/home:/bin/sh\n",
		"group":  "tester:*:" + id + ":\n",
	} {
		known, err := os.ReadFile("/etc/" + name)
		if err == nil {
			err = os.WriteFile(filepath.Join(s.Dir, name), append(known, entry...), 0o644)
		}
		if err != nil {
			return nil, err
		}
		argv = append(argv, "--ro-bind", filepath.Join(s.Dir, name), "/etc/"+name)
	}
	if _, err := output("", "install", "-d", "-o", id, "-g", id, s.Dir+"/home"); err != nil {
		return nil, err
	}
	var opened []string
	for _, dir := range append([]string{s.repo, s.tools()}, host.folders()...) {
		closed := closedAncestor(dir)
		if closed == "" {
			continue
		}
		if !slices.Contains(opened, closed) {
			argv, opened = append(argv, "--tmpfs", closed), append(opened, closed)
		}
		argv = append(argv, "--dir", dir, "--ro-bind-try", dir, dir)
	}
	return append(argv, "setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--inh-caps=-all",
		"env", "HOME="+s.Dir+"/home", "USER=tester", "LOGNAME=tester"), nil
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
