package policy

import (
	"os"
	"strings"

	"sylph-sbx/overlay"
)

// Apt checks that it became another user to download, which a faked setuid does not make it.
const (
	aptConfigFile = "/run/sylph-sbx/apt.conf"
	aptConfig     = "APT::Sandbox::User \"root\";\n"
)

// buildRoot makes a job that seems to be root, writes the image's root file system,
// and sees no folder of the host. It has no private /tmp or home: what one step
// leaves there, the next expects.
func (p *planner) buildRoot() error {
	image := p.Image
	root, err := os.OpenRoot(image.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	p.Spec.Dir, p.Spec.Syscalls.FakeRoot = image.WorkDir, true
	const rule = "the image being built"
	p.mount(
		overlay.Mount{Kind: overlay.Writable, Source: image.Root, Dest: "/", Exempt: true, Rule: rule},
		overlay.Mount{Phase: overlay.Runtime, Kind: overlay.Folder, Dest: "/run/lock", Rule: rule},
		overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: aptConfigFile, Data: []byte(aptConfig), Rule: rule},
	)
	p.procAndDev()
	p.addHostFiles(root)
	p.path = image.Getenv("PATH")
	ours := []string{"USER=root", "LOGNAME=root", "SHELL=/bin/sh", "LANG=C.UTF-8", "APT_CONFIG=" + aptConfigFile}
	for _, entry := range append(ours, image.Env...) {
		if name, value, _ := strings.Cut(entry, "="); name != "" {
			p.setenv(name, value)
		}
	}
	return nil
}
