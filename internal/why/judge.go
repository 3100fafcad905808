package why

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// A finding is one thing that the job did not get.
type finding struct {
	what    string // an absolute path of the host, or other words
	verdict string
	flag    string // and its value, if any
	value   string
	because string // why there is no flag
	glanced bool   // the job only looked whether it is there
}

// ownPlaces are the job's own whatever the flags, or are asked for by every program in passing.
var ownPlaces = []string{
	"/proc", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/pts", "/dev/log", "/sys/fs/cgroup",
	"/run/sylph-sbx", "/run/nscd", "/var/run/nscd", "/run/systemd",
}

// features are the paths that a flag of their own lets in, by how their names start.
var features = map[string]config.Feature{
	"/dev/kvm": config.AllowKVM, "/dev/dri": config.AllowGPU, "/dev/nvidia": config.AllowGPU, "/dev/kfd": config.AllowGPU,
	"/dev/snd": config.AllowAudio, "/tmp/.X11-unix": config.AllowDisplay,
}

// secretNames are patterns for the secrets that lie in no known place.
var secretNames = []string{
	".env*", "id_rsa*", "id_ecdsa*", "id_ed25519*", "*.key", "*key.pem", "*.p12", "*.pfx", "*.kdbx", "*_history",
	"*token", "*token.*", "*secret*", "*credential*", "*password*",
}

func (t *Trace) add(f finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, known := t.findings[f.what]
	if known && (old.flag == "--rw" || f.glanced) || !known && len(t.findings) >= maxFindings {
		return
	}
	t.findings[f.what] = f
}

func (t *Trace) refusedCall(number uint32, allow string) {
	f := finding{what: "the system call " + cmp.Or(callName(number), strconv.Itoa(int(number))), verdict: "refused", because: "no flag allows it"}
	if allow != "" {
		f.flag, f.value = "--allow", allow
	}
	t.add(f)
}

// judgeAddress tells of a connection that neither reaches the gateway nor stays in the sandbox.
func (t *Trace) judgeAddress(to netip.AddrPort) {
	const dns = 53
	switch network := t.spec.Network; {
	case !network.Isolated(), to.Port() == 0: // libc connects to port 0 to sort addresses
	case to.Port() != dns && (to.Addr().IsLoopback() || to.Addr().IsUnspecified()):
		if port := strconv.Itoa(int(to.Port())); listens("/proc/self/net", to.Port()) && !listens(t.inside("proc/1/net"), to.Port()) {
			t.add(finding{what: "port " + port + " of the host", verdict: "hidden", flag: "--host-port", value: port})
		}
	case network.Proxied():
		t.add(finding{what: "the network, without the proxy", verdict: "refused", flag: "--net", value: string(config.NetHost)})
	default:
		t.add(finding{what: "the network", verdict: "refused", flag: "--net", value: string(config.NetPublic)})
	}
}

func (t *Trace) inside(path string) string {
	return fmt.Sprint("/proc/self/fd/", t.root.Fd(), "/", path)
}

// listens reports whether a network's tables have a TCP socket that listens on a port.
func listens(tables string, port uint16) bool {
	const listening = "0A"
	for _, name := range []string{"/tcp", "/tcp6"} {
		table, _ := os.ReadFile(tables + name)
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > 3 && f[3] == listening && strings.HasSuffix(f[1], fmt.Sprintf(":%04X", port)) {
				return true
			}
		}
	}
	return false
}

// judge compares what the job is about to find at an absolute path with what the host has.
func (t *Trace) judge(path string, u use) {
	clean := filepath.Clean(path)
	if slices.ContainsFunc(ownPlaces, func(own string) bool { return overlay.Within(own, clean) }) {
		return
	}
	dest, present := t.find(path, u != look && u != run && u != mkdir)
	switch {
	case !present:
		if t.judgeAbsent(path, u) || u != write && u != rename && u != mkdir {
			return
		}
	case dest == "":
		return
	case t.view.At(dest).Kind == overlay.Hide:
		t.masked(t.view.At(dest))
		return
	case u == write || u == rename && t.view.At(dest).Kind == overlay.Protect:
		t.judgeWrite(dest)
		return
	case u != rename:
		return
	}
	// The job makes or removes a name in the folder.
	folder, _ := filepath.Split(strings.TrimRight(path, "/"))
	if dest, present := t.find(folder, true); present {
		t.judgeWrite(dest)
	} else {
		t.judgeAbsent(folder, write)
	}
}

// find reports whether the job has a path and, if asked, where that is without symlinks.
func (t *Trace) find(path string, resolve bool) (dest string, present bool) {
	fd, err := unix.Openat2(int(t.root.Fd()), path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err != nil {
		return "", !os.IsNotExist(err)
	}
	defer unix.Close(fd)
	if resolve {
		dest, _ = os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	}
	return strings.TrimSuffix(dest, " (deleted)"), true // as a mask's own file is
}

// judgeAbsent reports whether the host has a path that the job lacks.
func (t *Trace) judgeAbsent(path string, u use) bool {
	top := t.view.At(filepath.Clean(path))
	if rest, below := strings.CutPrefix(path, top.Dest); below && cmp.Or(top.CopyOf, top.Source) == t.spec.Project {
		path = t.spec.Project + rest // it may have been moved
	}
	if top.Kind != overlay.Writable && top.Kind != overlay.Layered {
		t.passThrough(filepath.Clean(path))
	}
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	resolved, _ := overlay.Resolve(path)
	if top.Kind != overlay.Hide {
		top = t.view.At(resolved)
	}
	switch {
	case top.Kind == overlay.Hide:
		t.masked(top)
		return true
	case overlay.Within(t.spec.Project, resolved), top.Kind == overlay.Writable, top.Kind == overlay.Layered,
		top.Kind == overlay.ReadOnly && top.CopyOf == "" && top.Source != top.Dest:
		return false // the job has another there on purpose: a layer, a cache, an image
	}
	// A link in the project is there already, and no flag may lead through one.
	if path = filepath.Clean(path); overlay.Within(t.spec.Project, path) || !sameFile(path, info) {
		path = resolved
	}
	f := finding{what: path, verdict: "hidden", flag: "--ro", glanced: u == look || u == mkdir}
	if u == write || u == rename {
		f.flag = "--rw"
	}
	if unix.Access(path, unix.R_OK) == nil {
		t.add(t.withFlag(f, info.Mode()))
	}
	return true
}

func sameFile(path string, info fs.FileInfo) bool {
	other, _ := os.Stat(path)
	return os.SameFile(info, other)
}

// passThrough notes that the folders above a path were only the way to it.
func (t *Trace) passThrough(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for path = filepath.Dir(path); !t.passed[path] && len(t.passed) < maxFindings; path = filepath.Dir(path) {
		t.passed[path] = true
	}
}

func (t *Trace) masked(mask overlay.Mount) {
	if len(mask.Data) == 0 { // else it is a copy that serves most jobs
		t.add(finding{what: cmp.Or(mask.CopyOf, mask.Source), verdict: "masked", because: mask.Rule})
	}
}

// judgeWrite tells of a write that the host would have taken.
func (t *Trace) judgeWrite(dest string) {
	top, path := t.view.At(dest), dest
	switch top.Kind {
	case overlay.ReadOnly, overlay.Protect:
		if top.CopyOf == "" && top.Source != top.Dest && !overlay.Within(t.spec.Project, top.Source) {
			return
		}
		path = filepath.Join(cmp.Or(top.CopyOf, top.Source), dest[len(top.Dest):])
	case overlay.Folder:
	default:
		return
	}
	if unix.Access(path, unix.W_OK) != nil {
		return
	}
	f := finding{what: path, verdict: "read-only", flag: "--rw"}
	switch flag, value, _ := strings.Cut(top.Fix, " "); {
	case top.Phase == overlay.Sealed:
		f.flag, f.because = "", top.Rule
	case flag == "--git":
		f.flag, f.value = flag, value
	default:
		f = t.withFlag(f, 0)
	}
	t.add(f)
}

// withFlag completes the flag for a path, or takes it away if that would let in a secret.
func (t *Trace) withFlag(f finding, mode fs.FileMode) finding {
	for start, feature := range features {
		if strings.HasPrefix(f.what, start) {
			f.flag, f.value = "--allow", string(feature)
			return f
		}
	}
	resolved, _ := overlay.Resolve(f.what)
	f.value, f.because = f.what, cmp.Or(t.secrecy(f.what), t.secrecy(resolved))
	if mode&(fs.ModeSocket|fs.ModeDevice) != 0 {
		f.because = "a socket or a device is a way out"
	}
	if f.because != "" {
		f.flag = ""
	}
	return f
}

// secrecy says why no flag is offered for a path, or returns "".
func (t *Trace) secrecy(path string) string {
	if overlay.Within(path, t.spec.Host.Getenv("HOME")) || path == "/tmp" || path == "/run" {
		return "too wide to let in"
	}
	for _, secret := range t.secrets {
		if overlay.Within(secret, path) {
			return "a place of secrets"
		}
		if overlay.Within(path, secret) && t.spec.Host.Exists(secret) {
			return "it holds " + text.Path(secret)
		}
	}
	for _, pattern := range secretNames {
		if named, _ := filepath.Match(pattern, strings.ToLower(filepath.Base(path))); named {
			return "its name is a secret's"
		}
	}
	return ""
}
