// Package program starts a command as a shell would: by the PATH of its own
// environment, and through sh if it is a script with no #! line. It serves
// package pid1, and so cannot import os or strings.
package program

import (
	"errors"
	"slices"
	"syscall"
)

// Start runs argv as a child.
func Start(argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	err = run(argv, attr.Env, func(file string, argv []string) error {
		pid, err = syscall.ForkExec(file, argv, attr)
		return err
	})
	return pid, err
}

// Become replaces this process with argv, and returns only if it cannot.
func Become(argv []string) error {
	env := syscall.Environ()
	return run(argv, env, func(file string, argv []string) error { return syscall.Exec(file, argv, env) })
}

func run(argv, env []string, execute func(file string, argv []string) error) error {
	file, err := find(argv[0], env)
	if err == nil {
		err = execute(file, argv)
	}
	if errors.Is(err, syscall.ENOEXEC) && isText(file) {
		return execute("/bin/sh", append([]string{"sh", file}, argv[1:]...))
	}
	return err
}

func find(name string, env []string) (string, error) {
	if slices.Contains([]byte(name), '/') {
		return name, nil
	}
	const key, executable = "PATH=", 1
	var path []byte
	for _, variable := range env {
		if len(variable) >= len(key) && variable[:len(key)] == key {
			path = []byte(variable[len(key):] + ":")
		}
	}
	failure := syscall.ENOENT
	for end := slices.Index(path, ':'); end >= 0; end = slices.Index(path, ':') {
		file := string(path[:end]) + "/" + name
		if path = path[end+1:]; end == 0 { // an empty entry is the current folder
			file = "." + file
		}
		var info syscall.Stat_t
		if syscall.Stat(file, &info) != nil || info.Mode&syscall.S_IFMT == syscall.S_IFDIR {
			continue
		}
		if syscall.Access(file, executable) == nil {
			return file, nil
		}
		failure = syscall.EACCES
	}
	return "", failure
}

// isText tells a script from a binary for another machine.
func isText(file string) bool {
	fd, err := syscall.Open(file, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	start := make([]byte, 80)
	n, err := syscall.Read(fd, start)
	return err == nil && !slices.Contains(start[:n], 0)
}
