package cache

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode"
)

// lockedFiles returns the paths in a cache that hold a lock file's packages.
// It scans and does not parse: a line that it misreads costs one download.
func lockedFiles(cache, lockfile string, host fs.FS) []string {
	switch cache {
	case "go-modules":
		return goModules(lockfile)
	case "cargo-registry":
		return crates(lockfile, host)
	case "cargo-git":
		return cargoRepositories(lockfile, host)
	case "npm":
		return npmTarballs(lockfile)
	}
	return nil
}

// goModules reads go.sum, whose lines are "MODULE VERSION[/go.mod] HASH".
func goModules(lockfile string) (files []string) {
	for line := range strings.Lines(lockfile) {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			continue
		}
		version, modOnly := strings.CutSuffix(fields[1], "/go.mod")
		stem := "cache/download/" + escapeUpper(fields[0]+"/@v/"+version)
		if modOnly {
			files = append(files, stem+".mod")
		} else {
			files = append(files, stem+".info", stem+".zip", stem+".ziphash")
		}
	}
	return files
}

// escapeUpper spells a module as Go's cache does, for case-blind file systems.
func escapeUpper(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsUpper(r) {
			out.WriteByte('!')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

type cargoPackage struct{ name, version, source string }

func cargoPackages(lockfile, sourcePrefix string) (packages []cargoPackage) {
	var p cargoPackage
	for line := range strings.Lines(lockfile) {
		key, value, _ := strings.Cut(line, " = ")
		switch value = strings.Trim(value, "\"\r\n"); key {
		case "name":
			p.name = value
		case "version":
			p.version = value
		case "source":
			if p.source = value; p.name != "" && strings.HasPrefix(value, sourcePrefix) {
				packages = append(packages, p)
			}
		}
	}
	return packages
}

// crates looks in every registry, since the folders are named by a hash and a
// mirror stands in for the registry that the lock file names.
func crates(lockfile string, host fs.FS) (files []string) {
	registries, _ := fs.ReadDir(host, "index")
	for _, registry := range registries {
		index := "index/" + registry.Name()
		files = append(files, index+"/config.json")
		for _, p := range cargoPackages(lockfile, "") {
			files = append(files, index+"/.cache/"+indexPath(strings.ToLower(p.name)),
				fmt.Sprintf("cache/%s/%s-%s.crate", registry.Name(), p.name, p.version))
		}
	}
	return files
}

func indexPath(crate string) string {
	switch len(crate) {
	case 1, 2:
		return fmt.Sprintf("%d/%s", len(crate), crate)
	case 3:
		return "3/" + crate[:1] + "/" + crate
	}
	return crate[:2] + "/" + crate[2:4] + "/" + crate
}

// cargoRepositories finds the clones, named NAME-HASH, of "git+URL[?REF]#COMMIT".
func cargoRepositories(lockfile string, host fs.FS) (folders []string) {
	clones, _ := fs.ReadDir(host, "db")
	for _, p := range cargoPackages(lockfile, "git+") {
		url := p.source[:strings.IndexAny(p.source+"#", "?#")]
		name := strings.TrimSuffix(path.Base(url), ".git")
		for _, clone := range clones {
			if dash := strings.LastIndexByte(clone.Name(), '-'); dash > 0 && strings.EqualFold(clone.Name()[:dash], name) {
				folders = append(folders, "db/"+clone.Name())
			}
		}
	}
	return folders
}

// npmTarballs finds content by the integrity hashes of package-lock.json.
func npmTarballs(lockfile string) (files []string) {
	for _, after := range strings.Split(lockfile, `"sha512-`)[1:] {
		encoded, _, _ := strings.Cut(after, `"`)
		if sum, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(sum) > 2 {
			files = append(files, fmt.Sprintf("content-v2/sha512/%x/%x/%x", sum[:1], sum[1:2], sum[2:]))
		}
	}
	return files
}
