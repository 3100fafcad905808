package config

import (
	"maps"
	"path/filepath"
	"slices"
)

// Named are paths from every profile and file, in force or not. One job has to
// reckon with what the jobs of other profiles write and read.
type Named struct {
	Writable    []string // rw and project, where they are absolute
	DataDirs    []string
	Inputs      []Path // env-files and prompt-file
	Credentials []Path // what only the gateway should read
}

func (n *Named) addDocument(d document) {
	n.add(d.entries)
	for _, name := range slices.Sorted(maps.Keys(d.profiles)) {
		n.add(d.profiles[name])
	}
}

func (n *Named) add(entries []*entry) {
	for _, e := range entries {
		switch e.key {
		case "rw", keyProject:
			if bind, _ := parseBind(*e); filepath.IsAbs(bind.Source) {
				n.Writable = append(n.Writable, bind.Source)
			}
		case "data-dir":
			dir, _ := parseFixedPath(*e)
			n.DataDirs = append(n.DataDirs, dir)
		case "env-files", "prompt-file":
			path, _ := parsePath(*e)
			n.Inputs = append(n.Inputs, path)
		case "file", "credential-file":
			path, _ := parsePath(*e)
			n.Credentials = append(n.Credentials, path)
		}
	}
}
