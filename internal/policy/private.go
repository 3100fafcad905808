package policy

import (
	"cmp"
	"os"
	"path/filepath"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/overlay"
)

const (
	// binDir holds sylph-sbx itself inside every sandbox.
	binDir = "/run/sylph-sbx/bin"
	// cgroupDir is where runtimes look for their CPU quota.
	cgroupDir = "/sys/fs/cgroup"
	runSize   = 16 << 20
	// rootStandIn is root's number inside. As uid 0, tools such as tar try what
	// takes capabilities, and fail.
	rootStandIn = 1000
)

// insideIDs returns the user and group that the job runs as.
func (p *planner) insideIDs() (uid, gid int) {
	if p.Host.UID == 0 {
		return rootStandIn, rootStandIn
	}
	return p.Host.UID, p.Host.GID
}

// privateFolders adds what belongs to the job alone, whatever the root.
func (p *planner) privateFolders() error {
	p.Spec.UID, p.Spec.GID = p.insideIDs()
	// For an owner that the namespace does not map, chown answers EINVAL, where fakeroot expects EPERM.
	if p.isUsers() && (p.hasImage() || p.Host.Exists("/usr/bin/fakeroot")) {
		p.setenv("FAKEROOTDONTTRYCHOWN", "1")
	}
	p.procAndDev()
	scratch, size := filepath.Join(p.Dirs.JobFolders(), "JOB"), p.tmpfsSize(p.Spec.Limits.Memory)
	p.effect(plan.MakeScratch{Path: scratch})
	p.mount(overlay.Mount{Kind: overlay.Tmpfs, Upper: scratch + "/var-tmp", Dest: "/var/tmp", Size: size, Rule: "private"})
	if !p.showsHost() {
		tmp := overlay.Mount{Kind: overlay.Tmpfs, Upper: scratch + "/tmp", Dest: "/tmp", Size: size, Rule: "private"}
		if p.Purpose == Helper { // it must get work off a disk that is full
			tmp.Upper = ""
		}
		p.mount(tmp, overlay.Mount{Kind: overlay.Tmpfs, Source: p.home, Size: size, Rule: "the private home"})
	}
	return nil
}

// tmpfsSize is the most that a resize could allow, since the memory cap counts the
// files and a tmpfs cannot grow. With no cap, the size is all that holds.
func (p *planner) tmpfsSize(uncapped int64) int64 {
	if p.Spec.Enforce == config.EnforceOff {
		return uncapped
	}
	return max(p.Spec.Budget.Memory, p.Spec.Limits.Memory)
}

func (p *planner) procAndDev() {
	shm := cmp.Or(p.Settings.Shm.Of(p.Host.Memory), p.tmpfsSize(p.Spec.Limits.Memory/3))
	p.mount(
		overlay.Mount{Kind: overlay.Proc, Dest: "/proc", Rule: "private"},
		overlay.Mount{Kind: overlay.Dev, Dest: "/dev", Rule: "private"},
		overlay.Mount{Kind: overlay.Tmpfs, Dest: "/dev/shm", Size: shm, Rule: "private"},
	)
	if p.Host.UID == 0 {
		p.guardProcFromRoot()
	}
}

// guardProcFromRoot covers the files of /proc that their owner may use with no capability.
func (p *planner) guardProcFromRoot() {
	const rule = "started by root"
	p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: "/proc/sys", Rule: rule})
	for _, file := range []string{"/proc/mtrr", "/proc/kmsg"} {
		if _, err := p.Host.Stat(file); err == nil {
			p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: os.DevNull, Dest: file, Rule: rule})
		}
	}
}

// runtime replaces /run, where the host keeps its sockets, and lets ourselves in.
func (p *planner) runtime() error {
	p.mount(
		overlay.Mount{Phase: overlay.Runtime, Kind: overlay.Tmpfs, Dest: "/run", Size: runSize, Rule: "private"},
		overlay.Mount{
			Phase: overlay.Runtime, Kind: overlay.ReadOnly, Source: p.Host.Self, Dest: binDir + "/sylph-sbx",
			Exempt: true, Optional: true, Rule: "sylph-sbx",
		},
		overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: plan.ConfinementPath, Rule: "sylph-sbx"},
	)
	if p.Spec.Enforce == config.EnforceAuto || p.Spec.Enforce == config.EnforceSystemd {
		p.mount(overlay.Mount{Kind: overlay.Folder, Dest: cgroupDir, Rule: "the job's cgroup, if a scope holds the caps"})
	}
	p.setenv("PATH", p.path+":"+binDir)
	return nil
}

// letIntoRun keeps the private /run from covering, say, a project on /run/media.
func (p *planner) letIntoRun() error {
	for i := range p.Spec.Mounts {
		m := &p.Spec.Mounts[i]
		if m.Phase == overlay.Work && overlay.Within("/run", filepath.Dir(cmp.Or(m.Dest, m.Source))) {
			m.Phase = overlay.Runtime
		}
	}
	return nil
}
