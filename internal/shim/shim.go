// Package shim keeps a folder for PATH whose programs run under sylph-sbx. Each is
// a script of one line, with sylph-sbx as its interpreter.
package shim

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

// Word is the first argument with which a shim calls sylph-sbx. Its own path follows.
const Word = "--shim"

// maxLine is as much of a #! line as the kernel reads.
const maxLine = 255

// Dir returns the folder. It lies with the config, which no job can write.
func Dir() (string, error) {
	dir, err := config.Dir()
	return filepath.Join(dir, "shims"), err
}

// Add makes or renews the shim for a command. self is the path of sylph-sbx.
func Add(name, self string) error {
	path, err := place(name)
	if err != nil {
		return err
	}
	line := "#!" + self + " " + Word + "\n"
	if len(line) > maxLine || strings.ContainsAny(self, " \t\n") {
		return text.Hint(fmt.Errorf("a shim cannot name %s: a #! line takes no spaces, and %d bytes", text.Path(self), maxLine),
			"install sylph-sbx in another folder")
	}
	if _, err := os.Lstat(path); err == nil && !isShim(path) {
		return fmt.Errorf("%s is there already, and is no shim", text.Path(path))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(line), 0o755)
}

// Remove takes a command's shim away.
func Remove(name string) error {
	path, err := place(name)
	if err != nil {
		return err
	}
	if !isShim(path) {
		names, _ := List()
		return fmt.Errorf("there is no shim for %q%s", name, text.Suggest(name, names))
	}
	return os.Remove(path)
}

// List returns the commands that have a shim.
func List() ([]string, error) {
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := []string{}
	for _, file := range files {
		if isShim(filepath.Join(dir, file.Name())) {
			names = append(names, file.Name())
		}
	}
	return names, nil
}

func place(name string) (string, error) {
	if name == "" || name[0] == '.' || strings.Contains(name, "/") || strings.HasPrefix(name, "sylph-sbx") {
		return "", fmt.Errorf("%q cannot have a shim; give the bare name of another program, such as cargo", text.Line(name, 80))
	}
	dir, err := Dir()
	return filepath.Join(dir, name), err
}

func isShim(path string) bool {
	line, err := text.ReadFile(path, maxLine)
	return err == nil && bytes.HasPrefix(line, []byte("#!")) && bytes.HasSuffix(line, []byte(" "+Word+"\n"))
}

// LeavePath takes folders of shims off PATH, so that neither a job nor sylph-sbx
// itself runs a shim in place of the program behind it. It reports whether there was one.
func LeavePath() bool {
	return dropFromPath(func(dir string) bool { return strings.HasSuffix(filepath.Clean(dir), "/sylph-sbx/shims") })
}

// Enter returns the command that the shim at path stands for. The shims' folder
// may be on PATH under another name, and leaves it too.
func Enter(path string) (command string, err error) {
	command = filepath.Base(path)
	own, _ := os.Stat(filepath.Dir(path))
	dropFromPath(func(dir string) bool {
		found, err := os.Stat(dir)
		return err == nil && os.SameFile(own, found) && !isLink(path)
	})
	if next, err := exec.LookPath(command); err == nil && isShim(next) {
		return "", text.Hint(fmt.Errorf("%s is a shim outside its folder, and would call itself", text.Path(next)),
			"remove it, and put the folder that sylph-sbx config shims path prints on PATH")
	}
	return command, nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func dropFromPath(drop func(dir string) bool) bool {
	all := filepath.SplitList(os.Getenv("PATH"))
	kept := slices.DeleteFunc(slices.Clone(all), drop)
	return len(kept) < len(all) && os.Setenv("PATH", strings.Join(kept, ":")) == nil
}
