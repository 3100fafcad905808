package agent

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// hostDir shows those of the host's programs that cannot keep their own path.
const hostDir = "/run/sylph-sbx/host"

const programRule = "agent program"

// program is an agent's CLI as the sandbox will find it.
type program struct {
	argv   []string
	mounts []overlay.Mount
}

// Mounts shows the user's set-up, and the host's copy of the agent's CLI and of
// its runtime, unless the job's image has the CLI.
func (a *Agent) Mounts() ([]overlay.Mount, error) {
	p, err := a.program()
	if a.vendor != nil {
		p.mounts = append(p.mounts, overlay.Mount{Phase: overlay.Masks, Kind: overlay.Hide, Source: a.hostLogin(), Rule: "your login"})
	}
	return append(p.mounts, a.setup().mounts...), err
}

func (a *Agent) program() (program, error) { return a.programIn(imageOf(a.settings)) }

func (a *Agent) programIn(image *image) (program, error) {
	argv := slices.Clone(a.config.Command)
	switch {
	case len(argv) > 0:
	case !IsScript(a.Name):
		argv = []string{a.Name}
	case image == nil && onPath("bash"), image.has("bash"):
		return program{argv: []string{"bash"}}, nil
	default:
		return program{argv: []string{"sh"}}, nil
	}
	// A relative path is one in the agent's clone.
	if strings.Contains(argv[0], "/") && !filepath.IsAbs(argv[0]) || image.has(argv[0]) {
		return program{argv: argv}, nil
	}
	path, err := exec.LookPath(argv[0])
	switch {
	case err == nil:
		return hostProgram(path, argv[1:], image)
	case filepath.IsAbs(argv[0]):
		return program{argv: argv}, nil // a bind or a volume may bring it
	case a.vendor != nil:
		return program{}, text.Hint(fmt.Errorf("%s is not installed: it is not on PATH", argv[0]),
			"install it with: %s", a.vendor.install)
	default:
		return program{}, fmt.Errorf("agents.%s: %q is not on PATH; install it, or give its path", a.Name, argv[0])
	}
}

func onPath(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

func hostProgram(path string, args []string, image *image) (program, error) {
	launcher, runtime, err := runtimeOf(path, image)
	if err != nil {
		return program{}, err
	}
	var p program
	start := image.place(path)
	target, _ := filepath.EvalSymlinks(path)
	// The outermost: package managers other than npm put dependencies beside the package.
	if prefix, _, ok := strings.Cut(target, "/node_modules/"); ok {
		// In its own place it could cover a project's node_modules, or land in a clone.
		start = filepath.Join(hostDir, filepath.Base(path))
		p.show(prefix+"/node_modules", hostDir+prefix+"/node_modules")
		p.mounts = append(p.mounts, overlay.Mount{
			Phase: overlay.Runtime, Kind: overlay.Symlink, Source: hostDir + target, Dest: start, Rule: programRule,
		})
	} else {
		runtime = append(installation(path), runtime...)
	}
	for _, source := range runtime {
		p.show(source, image.place(source))
	}
	p.argv = slices.Concat(launcher, []string{start}, args)
	return p, nil
}

func (p *program) show(source, dest string) {
	mount := overlay.Mount{Phase: overlay.Work, Kind: overlay.ReadOnly, Source: source, Optional: true, Rule: programRule}
	if dest != source {
		mount.Phase, mount.Dest = overlay.Runtime, dest
	}
	p.mounts = append(p.mounts, mount)
}

// runtimeOf returns the host's paths of a script's interpreter, and the words
// that start the script if its first line cannot.
func runtimeOf(script string, image *image) (launcher, paths []string, err error) {
	words := shebang(script)
	if len(words) == 0 {
		return nil, nil, nil
	}
	runtime, byName := words[0], filepath.Base(words[0]) == "env" && len(words) == 2
	if byName {
		runtime = words[1]
	}
	if image.has(runtime) {
		return nil, nil, nil
	}
	if runtime, err = exec.LookPath(runtime); err != nil {
		return nil, nil, fmt.Errorf("%s cannot run: %w", text.Path(script), err)
	}
	if image != nil && (byName || len(words) == 1) {
		launcher = []string{image.place(runtime)}
	}
	if target, err := filepath.EvalSymlinks(runtime); err == nil && !strings.HasPrefix(target, "/usr/") {
		paths = []string{filepath.Join(target, "../../lib")}
	}
	return launcher, append(paths, installation(runtime)...), nil
}

// installation returns a program's file, after the folder of packages that it
// is part of. It never returns a bare prefix such as ~/.local, which holds secrets.
func installation(path string) []string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil
	}
	for _, file := range []string{path, target} {
		for _, marker := range []string{"pyvenv.cfg", "codex-package.json"} {
			prefix := filepath.Join(file, "../..")
			if _, err := os.Stat(filepath.Join(prefix, marker)); err == nil {
				return []string{prefix, path}
			}
		}
	}
	return []string{path}
}

func shebang(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start := make([]byte, 256) // as much as the kernel reads
	n, _ := file.Read(start)
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	if rest, ok := bytes.CutPrefix(line, []byte("#!")); ok {
		return strings.Fields(string(rest))
	}
	return nil
}
