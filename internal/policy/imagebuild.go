package policy

import (
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
)

const (
	// BuildDir is private to a step. The rest of /run is the image's.
	BuildDir = "/run/sylph-sbx"
	// BuildSelf is where a step finds the program that builds it.
	BuildSelf = binDir + "/sylph-sbx"

	// Apt checks that it became another user to download, which a faked setuid does not make it.
	aptConfigFile = BuildDir + "/apt.conf"
	aptConfig     = "APT::Sandbox::User \"root\";\n"
)

// BuildStep is a RUN of a Dockerfile.
type BuildStep struct {
	Root       string // the image's files so far
	Dir        string
	User, Home string
	UID, GID   int
	Env        []string
	Offline    bool
	Mounts     []overlay.Mount // of our own folders; a Tmpfs may leave its size to the memory cap
	Foreseen   bool            // for a dry run: those folders are not there yet
}

// buildRoot makes a job that writes the image's root file system, and sees no
// folder of the host. It has no private /tmp or home: what one step leaves there,
// the next expects.
func (p *planner) buildRoot() error {
	step := p.Build
	p.Spec.Dir, p.Spec.UID, p.Spec.GID, p.Spec.Syscalls.FakeRoot = step.Dir, step.UID, step.GID, true
	if step.Offline {
		offline := *p.Settings
		offline.Net, offline.AllowHosts, offline.UseCredentials = config.NetNone, nil, nil
		offline.Publish, offline.HostPorts, offline.SSH = nil, nil, false
		p.Settings = &offline
	}
	// No cache key covers the host's variables, so a step gets none but the way to the network.
	p.Spec.Env = slices.DeleteFunc(p.Spec.Env, func(v config.EnvVar) bool {
		return v.Name != "HOME" && v.Name != "SYLPH_SANDBOX" && !strings.HasSuffix(strings.ToUpper(v.Name), "_PROXY")
	})
	const rule = "the image being built"
	for _, m := range append([]overlay.Mount{{Kind: overlay.Writable, Source: step.Root, Dest: "/", Rule: rule}}, step.Mounts...) {
		if m.Kind == overlay.Tmpfs && m.Size == 0 {
			m.Size = p.Spec.Limits.Memory
		}
		if m.Exempt = m.Source != ""; m.Exempt && step.Foreseen {
			p.effect(plan.MakeFolder{Path: m.Source, Why: "for " + m.Rule})
		}
		p.mount(m)
	}
	p.mount(
		overlay.Mount{Phase: overlay.Runtime, Kind: overlay.Folder, Dest: "/run/lock", Rule: rule},
		overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: aptConfigFile, Data: []byte(aptConfig), Rule: rule},
	)
	p.procAndDev()
	p.addHostFiles(func(name string) string { return HostFilesDir + "/" + name })
	p.path = store.Image{Env: step.Env}.Getenv("PATH")
	ours := []string{"USER=" + step.User, "LOGNAME=" + step.User, "SHELL=/bin/sh", "LANG=C.UTF-8", "APT_CONFIG=" + aptConfigFile}
	for _, entry := range append(ours, step.Env...) {
		if name, value, _ := strings.Cut(entry, "="); name != "" {
			p.setenv(name, value)
		}
	}
	return nil
}

// buildRuntime leaves /run to the image, which has none of the host's sockets.
func (p *planner) buildRuntime() error {
	err := p.runtime()
	if i := slices.IndexFunc(p.Spec.Mounts, func(m overlay.Mount) bool { return m.Phase == overlay.Runtime && m.Dest == "/run" }); i >= 0 {
		p.Spec.Mounts[i].Dest = BuildDir
	}
	return err
}
