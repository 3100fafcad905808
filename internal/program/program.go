// Package program starts a command as a shell would: by the PATH of its own
// environment, and through sh if it is a script with no #! line.
package program

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Start runs argv as a child. It sets this process's PATH to that of attr.Env.
func Start(argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	path := ""
	for _, variable := range attr.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	if err := os.Setenv("PATH", path); err != nil {
		return 0, err
	}
	err = run(argv, func(file string, argv []string) error {
		pid, err = syscall.ForkExec(file, argv, attr)
		return err
	})
	return pid, err
}

// Become replaces this process with argv, and returns only if it cannot.
func Become(argv []string) error {
	return run(argv, func(file string, argv []string) error { return syscall.Exec(file, argv, os.Environ()) })
}

func run(argv []string, execute func(file string, argv []string) error) error {
	file := argv[0]
	if !strings.Contains(file, "/") {
		var err error
		if file, err = exec.LookPath(file); err != nil && !errors.Is(err, exec.ErrDot) {
			return syscall.ENOENT
		}
	}
	err := execute(file, argv)
	if errors.Is(err, syscall.ENOEXEC) && isText(file) {
		return execute("/bin/sh", append([]string{"sh", file}, argv[1:]...))
	}
	return err
}

// isText tells a script from a binary for another machine.
func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 80)
	n, _ := file.Read(start)
	return !strings.ContainsRune(string(start[:n]), 0)
}
