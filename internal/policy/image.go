package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

const (
	// HostFilesDir has the files that a job takes from the host whatever its root.
	// Our own images link to them, which saves a bind for each.
	HostFilesDir    = "/run/sylph-sbx/etc"
	maxAccountsFile = 1 << 20
)

// HostFiles returns the names of those files, in /etc.
func HostFiles() []string { return []string{"resolv.conf", "hosts"} }

// image is the root under --image and --rootfs.
func (p *planner) image() error {
	image, err := p.findImage()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(image.Root)
	if err != nil {
		return fmt.Errorf("%s: %w", image.Name, err)
	}
	defer root.Close()
	if err := p.bindTopLevel(root, image.Name); err != nil {
		return fmt.Errorf("%s: %w", image.Name, err)
	}
	p.addHostFiles(func(name string) string { return placeOf(root, name) })
	p.addAccounts(root)
	p.imageEnvironment(root, image)

	query := p.toolQuery()
	query.Root, query.Getenv = image.Root, image.Getenv
	p.addNeeds(toolchain.Detect(query))
	return nil
}

// findImage names the image by its flag, for rules and errors.
func (p *planner) findImage() (store.Image, error) {
	if name := p.Settings.Image; name != "" {
		image, err := p.Dirs.Image(name)
		if _, missing := errors.AsType[*store.NoImageError](err); missing {
			err = text.Hint(err, "fetch it with: sylph-sbx image pull %s", name)
		}
		p.effect(plan.UseFolder{Path: image.Root})
		image.Name = "--image " + name
		return image, err
	}
	found, err := p.findSource(config.Path{Path: p.Settings.Rootfs, Origin: "--rootfs"}, p.jobWritable())
	if err != nil {
		return store.Image{}, err
	}
	home, _ := p.Host.Resolve(p.home)
	_, noBin := p.Host.Lstat(found.resolved + "/bin")
	_, noUsr := p.Host.Lstat(found.resolved + "/usr")
	switch {
	case overlay.Within(found.resolved, home):
		return store.Image{}, text.Hint(fmt.Errorf("--rootfs: %s holds your home", text.Path(found.named)),
			"to show the host but for its secrets, use --blacklist")
	case noBin != nil && noUsr != nil:
		return store.Image{}, text.Hint(fmt.Errorf("--rootfs: %s is no root file system: it has no bin or usr", text.Path(found.named)),
			"name the folder that holds those; for an archive, see sylph-sbx image import")
	}
	return store.Image{Name: "--rootfs", Root: found.resolved}, nil
}

// bindTopLevel binds each entry of the root, and not the root, so that the
// project and the home can lie anywhere. Most entries are empty and need no bind.
func (p *planner) bindTopLevel(root *os.Root, rule string) error {
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		name := entry.Name()
		m := p.fromImage(root, "/"+name, rule)
		switch {
		case slices.Contains([]string{"proc", "dev", "sys", "run", "tmp"}, name):
			continue
		case entry.Type() == fs.ModeSymlink:
			m.Kind = overlay.Symlink
			m.Source, _ = root.Readlink(name)
		case entry.IsDir() && isEmpty(root, name):
			m.Kind, m.Source = overlay.Folder, ""
		case !entry.IsDir() && !entry.Type().IsRegular():
			continue
		}
		p.mount(m)
	}
	return err
}

func (p *planner) fromImage(root *os.Root, path, rule string) overlay.Mount {
	return overlay.Mount{Kind: overlay.ReadOnly, Source: root.Name() + path, Dest: path, Exempt: p.Settings.Image != "", Rule: rule}
}

// isEmpty also holds for a /root with nothing but a shell's two start-up files.
func isEmpty(root *os.Root, name string) bool {
	dir, err := root.Open(name)
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(3)
	return !slices.ContainsFunc(names, func(entry string) bool {
		return name != "root" || entry != ".bashrc" && entry != ".profile"
	})
}

// placeOf returns where a file of /etc is, or where its link leads.
func placeOf(root *os.Root, name string) string {
	target, err := root.Readlink("etc/" + name)
	if err != nil {
		return "/etc/" + name
	}
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join("/etc", target)
}

func (p *planner) addHostFiles(place func(name string) string) {
	for _, name := range HostFiles() {
		if content, err := p.hostFile(name); err == nil {
			p.mount(overlay.Mount{
				Phase: overlay.Runtime, Kind: overlay.File, Dest: place(name), Data: content,
				CopyOf: "/etc/" + name, Rule: "the host's /etc/" + name,
			})
		}
	}
}

// addAccounts puts the job's user before the image's own, one of whom may have the same number.
func (p *planner) addAccounts(root *os.Root) {
	passwd, group := p.ownAccount()
	for name, ours := range map[string]string{"passwd": passwd, "group": group} {
		theirs, _ := untrusted.Head(root.OpenFile, "etc/"+name, maxAccountsFile)
		content := append([]byte(ours), theirs...)
		p.mount(overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: placeOf(root, name), Data: content, Rule: "the job's user"})
	}
}

func (p *planner) imageEnvironment(root *os.Root, image store.Image) {
	p.path = image.Getenv("PATH")
	// The image is unlikely to have the host's shell or locale.
	p.setenv("LANG", "C.UTF-8")
	p.setenv("SHELL", "/bin/sh")
	if _, err := root.Lstat("bin/bash"); err == nil {
		p.setenv("SHELL", "/bin/bash")
	}
	for _, entry := range image.Env {
		name, value, _ := strings.Cut(entry, "=")
		if name == "" || name == "HOME" || strings.HasPrefix(name, "SYLPH_") {
			continue
		}
		p.setenv(name, value)
		for _, path := range filepath.SplitList(value) {
			p.showInHome(root, filepath.Clean(path), image.Name)
		}
	}
}

// showInHome keeps the private home from covering, say, an image's /root/.cargo/bin.
func (p *planner) showInHome(root *os.Root, path, rule string) {
	below, ok := strings.CutPrefix(path, p.home+"/")
	if !ok {
		return
	}
	first, _, _ := strings.Cut(below, "/")
	m := p.fromImage(root, p.home+"/"+first, rule)
	if resolved, _ := p.Host.Resolve(m.Source); resolved == m.Source && p.Host.Exists(m.Source) {
		p.mount(m)
	}
}
