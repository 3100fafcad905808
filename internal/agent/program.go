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

// program is an agent's CLI as the sandbox will find it.
type program struct {
	argv  []string
	paths []string // of the host, to be shown read-only
}

// Mounts shows the host's copy of the agent's CLI and of its runtime, unless
// the job's image has the CLI.
func (a *Agent) Mounts() ([]overlay.Mount, error) {
	p, err := a.program()
	var mounts []overlay.Mount
	for _, path := range p.paths {
		mounts = append(mounts, overlay.Mount{
			Phase: overlay.Work, Kind: overlay.ReadOnly, Source: path, Optional: true, Rule: "agent " + a.Name,
		})
	}
	return mounts, err
}

func (a *Agent) program() (program, error) {
	argv := slices.Clone(a.config.Command)
	inImage, err := imageLookup(a.settings)
	if err != nil {
		return program{}, err
	}
	switch {
	case len(argv) > 0:
	case a.Name != "shell":
		argv = []string{a.Name}
	case inImage == nil && onPath("bash"), inImage != nil && inImage("bash"):
		return program{argv: []string{"bash"}}, nil
	default:
		return program{argv: []string{"sh"}}, nil
	}
	// A relative path is one in the agent's clone.
	if strings.Contains(argv[0], "/") && !filepath.IsAbs(argv[0]) || inImage != nil && inImage(argv[0]) {
		return program{argv: argv}, nil
	}
	path, err := exec.LookPath(argv[0])
	switch {
	case err == nil:
		return hostProgram(path, argv[1:])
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

func hostProgram(path string, args []string) (program, error) {
	p := program{argv: append([]string{path}, args...), paths: installation(path)}
	words := shebang(path)
	if len(words) == 0 {
		return p, nil
	}
	runtime := words[0]
	if filepath.Base(runtime) == "env" && len(words) == 2 {
		var err error
		if runtime, err = exec.LookPath(words[1]); err != nil {
			return program{}, fmt.Errorf("%s needs %s, which is not on PATH", text.Path(path), words[1])
		}
		p.argv = append([]string{runtime}, p.argv...) // the sandbox has another PATH
	}
	if target, err := filepath.EvalSymlinks(runtime); err == nil && !strings.HasPrefix(target, "/usr/") {
		p.paths = append(p.paths, filepath.Join(target, "../../lib"))
	}
	p.paths = append(p.paths, installation(runtime)...)
	return p, nil
}

// installation returns a program's file, after the folder of packages that it
// is part of. It never returns a bare prefix such as ~/.local, which holds secrets.
func installation(path string) []string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil
	}
	// The outermost: package managers other than npm put dependencies beside the package.
	if prefix, _, ok := strings.Cut(target, "/node_modules/"); ok {
		return []string{prefix + "/node_modules", path}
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
