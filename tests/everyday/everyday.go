// Package everyday runs people's usual commands with the real tools, outside and
// inside the sandbox, and compares their output, files and status.
//
// An ecosystem is a txtar file. Each line above its files is one of:
//
//	sbx COMMAND    a command for sh, in which "sbx " is the prefix or nothing
//	fails COMMAND  the same, for one that does not end with 0
//	setup COMMAND  runs outside, both times
//	env NAME=VALUE, path DIR, rust, conda
//	varies REGEXP  output that differs from run to run, such as a time
//	dated REGEXP   files whose content does
//	scratch REGEXP files whose names do
package everyday

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

//go:embed ecosystems
var ecosystems embed.FS

// Quick are the ecosystems that take seconds, with tools that every test run has.
var Quick = []string{"shell", "git", "c", "node", "python"}

// Names lists all ecosystems.
func Names() (names []string) {
	for _, entry := range assert.Must(ecosystems.ReadDir("ecosystems")) {
		names = append(names, strings.TrimSuffix(entry.Name(), ".txtar"))
	}
	return names
}

// WithoutMachineNotice drops the line that every job prints where there is no systemd.
func WithoutMachineNotice(stderr string) string {
	return regexp.MustCompile(`(?m)^sylph-sbx: no systemd user manager.*\n`).ReplaceAllString(stderr, "")
}

// An outcome is all that a command leaves.
type outcome struct {
	Command, Stdout, Stderr string
	Status                  int
	Files                   map[string]string
}

// Compare runs an ecosystem's commands, and describes each that differs. Conda is
// the environment with the tools that the distribution lacks.
func Compare(t testing.TB, name, conda string) (commands int, differences []string) {
	t.Helper()
	archive := txtar.Parse(assert.Must(ecosystems.ReadFile("ecosystems/" + name + ".txtar")))
	e := harness.New(t)
	path, gitconfig := e.Getenv("PATH"), e.Read("~/.gitconfig")
	run := func(prefix string) []outcome {
		// Both runs have the same paths, which end up in what is built.
		e.Sh(`chmod -R u+w ~ . && find ~ . -mindepth 1 -delete`)
		e.Setenv("PATH", path)
		e.Write("~/.gitconfig", gitconfig)
		for _, file := range archive.Files {
			e.Write(file.Name, string(file.Data))
		}
		return (&script{Env: e, t: t, prefix: prefix, conda: conda}).run(string(archive.Comment))
	}
	outside, inside := run(""), run("sylph-sbx ")
	for i := range outside {
		if diff := gocmp.Diff(outside[i], inside[i]); diff != "" {
			differences = append(differences, fmt.Sprintf("%s (-outside +inside)\n%s", outside[i].Command, diff))
		}
	}
	return len(outside), differences
}

type script struct {
	*harness.Env
	t                      testing.TB
	prefix, conda          string
	varies, dated, scratch string
}

func (s *script) run(lines string) (outcomes []outcome) {
	expand := strings.NewReplacer("$HOME", s.Home, "$PWD", s.Project, "$CONDA", s.conda).Replace
	for line := range strings.Lines(lines) {
		line = strings.TrimSpace(line)
		switch verb, rest, _ := strings.Cut(line, " "); verb {
		case "", "#":
		case "setup":
			s.Sh(rest)
		case "env":
			name, value, _ := strings.Cut(rest, "=")
			s.Setenv(name, expand(value))
		case "path":
			s.PrependPath(expand(rest))
		case "rust":
			s.UseRust()
		case "conda":
			s.PrependPath(s.conda + "/bin")
		case "varies":
			s.varies = rest
		case "dated":
			s.dated = rest
		case "scratch":
			s.scratch = rest
		case "fails":
			outcomes = append(outcomes, s.command(rest, true))
		default:
			outcomes = append(outcomes, s.command(line, false))
		}
	}
	return outcomes
}

func (s *script) command(line string, fails bool) outcome {
	result := s.Run("sh", "-c", strings.ReplaceAll(line, "sbx ", s.prefix))
	// Two failures for want of a tool would be the same, too.
	if !strings.Contains(line, "sbx ") || s.prefix == "" && (fails != (result.Code != 0) || result.Code == 127) {
		s.t.Fatalf("this proves nothing:\n%s", result)
	}
	matcher := func(pattern string) *regexp.Regexp { return regexp.MustCompile(cmp.Or(pattern, `\x00`)) }
	varies, dated, scratch := matcher(s.varies), matcher(s.dated), matcher(s.scratch)
	o := outcome{
		Command: line, Status: result.Code, Files: map[string]string{},
		Stdout: varies.ReplaceAllString(result.Stdout, "…"), Stderr: varies.ReplaceAllString(WithoutMachineNotice(result.Stderr), "…"),
	}
	assert.NoError(s.t, filepath.WalkDir(s.Project, func(path string, entry fs.DirEntry, err error) error {
		name := path[len(s.Project):]
		if err != nil || strings.HasPrefix(name, "/.git/") || scratch.MatchString(name) {
			return err
		}
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() && !dated.MatchString(name) {
			content = fmt.Sprintf("%.6x", sha256.Sum256(assert.Must(os.ReadFile(path))))
		}
		o.Files[name] = assert.Must(entry.Info()).Mode().String() + " " + content
		return nil
	}))
	return o
}
