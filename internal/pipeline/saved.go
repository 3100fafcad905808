package pipeline

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

//go:embed example.yaml
var example string

// ErrNotFound says that no saved pipeline has the name asked for.
var ErrNotFound = errors.New("no pipeline")

// Saved is a pipeline in the config folder.
type Saved struct {
	Name        string `json:"name"`
	File        string `json:"file"`
	Description string `json:"description"`
	Steps       int    `json:"steps"`
	Problem     string `json:"problem,omitempty"`
}

func savedDir() (string, error) {
	dir, err := config.Dir()
	return filepath.Join(dir, "pipelines"), err
}

func isYAML(path string) bool { return filepath.Ext(path) == ".yaml" || filepath.Ext(path) == ".yml" }

func savedFiles() ([]Saved, error) {
	dir, err := savedDir()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	list := []Saved{}
	for _, entry := range entries {
		if name := entry.Name(); isYAML(name) && name[0] != '.' {
			list = append(list, Saved{Name: strings.TrimSuffix(name, filepath.Ext(name)), File: filepath.Join(dir, name)})
		}
	}
	return list, nil
}

// List returns the saved pipelines. One that cannot be read has a Problem.
func List() ([]Saved, error) {
	list, err := savedFiles()
	for i := range list {
		saved := &list[i]
		data, err := text.ReadFile(saved.File, maxFile)
		if err != nil {
			saved.Problem = err.Error()
		} else if f, err := parseFile(data); err != nil {
			saved.Problem = inFile(filepath.Base(saved.File), err).Error()
		} else {
			saved.Description, saved.Steps = f.description.text, len(f.steps)
		}
	}
	return list, err
}

// find returns the file of a pipeline. A bare name is always a saved one, so
// that a file which a job leaves in the project cannot take its place.
func find(pipeline string) (string, error) {
	if strings.Contains(pipeline, "/") || isYAML(pipeline) {
		return pipeline, nil
	}
	list, err := savedFiles()
	var names []string
	for _, saved := range list {
		if saved.Name == pipeline {
			return saved.File, nil
		}
		names = append(names, saved.Name)
	}
	if err != nil {
		return "", err
	}
	return "", text.Hint(fmt.Errorf("%w is called %q%s", ErrNotFound, pipeline, text.Suggest(pipeline, names)),
		"see sylph-sbx pipeline list; for a file, give its path: ./%s", pipeline)
}

// Read returns the text of a pipeline.
func Read(pipeline string) (string, error) {
	path, err := find(pipeline)
	if err != nil {
		return "", err
	}
	data, err := text.ReadFile(path, maxFile)
	return string(data), err
}

// Create saves the example under a new name, and returns its file.
func Create(name string) (string, error) {
	if isYAML(name) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	if err := store.CheckName(name); err != nil {
		return "", err
	}
	if slices.Contains([]string{"create", "list", "resume", "show", "validate"}, name) {
		return "", fmt.Errorf("%q is a subcommand of pipeline; pick another name", name)
	}
	if path, err := find(name); err == nil {
		return "", text.Hint(fmt.Errorf("%s exists", text.Path(path)), "edit it, or pick another name")
	}
	dir, err := savedDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name+".yaml")
	return path, os.WriteFile(path, []byte(strings.Replace(example, "name: example", "name: "+name, 1)), 0o600)
}
