package harness

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sylph-sbx/internal/filelock"
)

const (
	stageVariable = "SBX_TEST_STAGE"
	// Blacklist mode leaves /tmp writable, which would hide what tests look for.
	scratch = "/var/tmp"
)

// guestArch, if set, has every test run in a guest of that architecture.
var guestArch = os.Getenv("GUEST_ARCH")

// A Stage is a folder that any user can read and that the guest gets a copy of:
//
//	bin/              the product's binaries
//	bwrap/{old,new}/  one bwrap without overlays and one with
//	self              the running program
//	package/          the test package's testdata
type Stage struct {
	Dir   string
	repo  string
	bwrap Bwrap // the one on PATH
}

// NewStage builds the binaries, unless they are up to date, and stages them.
func NewStage() (*Stage, error) {
	module, err := output("", "go", "env", "GOMOD")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(scratch, "sbx")
	if err != nil {
		return nil, err
	}
	stage := &Stage{Dir: dir, repo: filepath.Dir(module)}
	if err := stage.fill(); err != nil {
		stage.Close()
		return nil, err
	}
	return stage, nil
}

func (s *Stage) fill() error {
	bwraps := filepath.Join(s.tools(), strings.TrimSuffix("bwrap-"+guestArch, "-"))
	if _, err := os.Stat(bwraps); err != nil {
		return fmt.Errorf("%w; run make deps", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// go test runs packages side by side: the first builds, the others wait.
	lock, err := filelock.Wait(context.Background(), filepath.Join(s.repo, "Makefile"), filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	build := `make -s -C "$repo" build && cp -RL "$repo/bin" "$stage" && cp "$self" "$stage/self"`
	if guestArch != "" {
		build = `export GOARCH=$GUEST_ARCH; make -s -C "$repo" build BIN="$stage/bin" && go test -c -o "$stage/self"`
	}
	script := `repo=$1 bwraps=$2 self=$3 stage=$4; ` + build + ` && cp "$repo/config-example.toml" "$stage" &&
		cp -RL "$bwraps" "$stage/bwrap" && mkdir "$stage/package" && chmod -R a+rX "$stage"`
	if _, err = output("", "sh", "-c", script, "sh", s.repo, bwraps, self, s.Dir); err != nil {
		return err
	}
	return s.chooseBwrap(cmp.Or(os.Getenv("SBX_TEST_BWRAP"), string(NewBwrap)))
}

// chooseBwrap takes a staged bwrap's name, or a program that replaces the one of its kind.
func (s *Stage) chooseBwrap(choice string) error {
	if s.bwrap = Bwrap(choice); s.bwrap == OldBwrap || s.bwrap == NewBwrap {
		return nil
	}
	help, err := output(s.repo, choice, "--help")
	if err != nil {
		return fmt.Errorf("SBX_TEST_BWRAP is old, new or the path of a bwrap: %w", err)
	}
	if s.bwrap = OldBwrap; strings.Contains(help, "--overlay") {
		s.bwrap = NewBwrap
	}
	_, err = output(s.repo, "install", choice, filepath.Join(s.Dir, "bwrap", string(s.bwrap), "bwrap"))
	return err
}

func (s *Stage) addPackage() error {
	if _, err := os.Stat("testdata"); err != nil {
		return nil
	}
	_, err := output("", "cp", "-R", "testdata", filepath.Join(s.Dir, "package"))
	return err
}

// tools is the folder that make deps fills.
func (s *Stage) tools() string { return resolved(filepath.Join(s.repo, ".tools")) }

// Close removes the stage.
func (s *Stage) Close() error { return removeTree(s.Dir) }

// OnStage reports whether this process was started by Stage.Rerun.
func OnStage() bool { return os.Getenv(stageVariable) != "" }

// Staged returns the path of a file in the stage folder, such as
// "bin/sylph-sbx", "config-example.toml" or what a prepare function left there.
func Staged(name string) string {
	if !OnStage() {
		panic("harness: call harness.Main from TestMain")
	}
	return filepath.Join(resolved(os.Getenv(stageVariable)), name)
}

// Repo returns the path of a file in the checkout. The guest has no checkout.
func Repo(name string) string { return filepath.Join(os.Getenv("SBX_TEST_REPO"), name) }

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func output(dir string, argv ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", argv[0], err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// removeTree copes with the read-only folders that Go and overlayfs leave.
func removeTree(root string) error {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what matters
		}
		return nil
	})
	return os.RemoveAll(root)
}
