package policy

import (
	"os"
	"strings"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
)

// Apt checks that it became another user to download, which a faked setuid does not make it.
const (
	aptConfigFile = "/run/sylph-sbx/apt.conf"
	aptConfig     = "APT::Sandbox::User \"root\";\n"
)

// ResolveBuild plans a step of an image's build: a job that seems to be root and
// writes the image's root file system, and sees no folder of the host. Of the
// settings it takes the caps, the network and the secrets.
func ResolveBuild(request Request, image store.Image) (*Plan, error) {
	root, err := os.OpenRoot(image.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	settings := *request.Settings
	settings.Rootfs, request.Settings = image.Root, &settings
	p := &planner{Request: request, home: "/root"}
	p.Spec = job.Spec{
		Argv: p.Argv, Dir: image.WorkDir, Profile: settings.Profile, Dirs: p.Dirs, Syscalls: sandbox.Syscalls{FakeRoot: true},
	}
	buildRoot := func() error {
		p.buildRoot(root, image)
		return nil
	}
	for _, step := range []func() error{p.limits, p.baseEnvironment, buildRoot, p.network, p.runtime, p.secrets, p.masks, p.seal} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.Spec.Bwrap, err = host.FindBwrap(p.Spec.Untrusted()...)
	return &p.Plan, err
}

// buildRoot has no private /tmp or home: what one step leaves there, the next expects.
func (p *planner) buildRoot(root *os.Root, image store.Image) {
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
}
