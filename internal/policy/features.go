package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/overlay"
)

// features adds what --allow asks for.
func (p *planner) features() error {
	if p.Purpose == Command {
		p.Spec.Syscalls.Watched = p.Settings.Why
		p.afterRun(p.hintAtSyscalls)
	} else if p.Settings.Why {
		p.notice("--why watches a command, not a session")
	}
	for _, feature := range slices.Compact(slices.Sorted(slices.Values(p.Settings.Allow))) {
		g := grant{planner: p, rule: "--allow " + string(feature)}
		found := true
		switch feature {
		case config.AllowUserns:
			p.Spec.Syscalls.Userns = true
		case config.AllowPtrace:
			p.Spec.Syscalls.Ptrace = true
		case config.Allow32Bit:
			p.Spec.Syscalls.Compat32 = true
		case config.AllowKVM:
			found = g.devices("/dev/kvm")
		case config.AllowGPU:
			found = g.gpu()
		case config.AllowDisplay:
			found = g.display()
		case config.AllowAudio:
			found = g.audio()
		}
		// One profile should serve a desktop and a server alike.
		if !found {
			p.notice("%s: this host has no %s to let in", g.rule, feature)
		}
	}
	return nil
}

// A grant lets in the parts of one feature. Its methods report whether the host has any.
type grant struct {
	*planner
	rule string
}

func (g grant) show(kind overlay.Kind, source, dest string) bool {
	if _, err := g.Host.Stat(source); err != nil || !filepath.IsAbs(source) {
		return false
	}
	g.mount(overlay.Mount{Phase: overlay.Runtime, Kind: kind, Source: source, Dest: dest, Rule: g.rule})
	return true
}

func (g grant) devices(patterns ...string) (found bool) {
	for _, pattern := range patterns {
		matches, _, _ := g.Host.Glob("/", pattern[1:])
		for _, device := range matches {
			found = g.show(overlay.Device, device, "") || found
		}
	}
	return found
}

func (g grant) gpu() bool {
	if !g.devices("/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/nvidia*") {
		return false
	}
	// Drivers find their card in /sys, and loaders their drivers in the rest.
	for _, dir := range []string{
		"/sys/bus", "/sys/class", "/sys/dev", "/sys/devices", "/sys/module", "/run/opengl-driver",
	} {
		g.show(overlay.ReadOnly, dir, "")
	}
	g.passenv("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
	return true
}

// inRuntimeDir shows a file of the host in the job's own XDG_RUNTIME_DIR, and
// returns its place there. A relative source starts at the host's.
func (g grant) inRuntimeDir(source, name string) (dest string, found bool) {
	if !filepath.IsAbs(source) {
		source = filepath.Join(g.Host.Getenv("XDG_RUNTIME_DIR"), source)
	}
	dir := "/run/user/" + strconv.Itoa(g.Spec.UID)
	dest = filepath.Join(dir, name)
	if found = g.show(overlay.ReadOnly, source, dest); found {
		g.setenv("XDG_RUNTIME_DIR", dir)
	}
	return dest, found
}

func (g grant) display() bool {
	wayland, x11 := g.wayland(), g.x11()
	return wayland || x11
}

func (g grant) wayland() (found bool) {
	const name = "wayland-0"
	if socket := g.Host.Getenv("WAYLAND_DISPLAY"); socket != "" {
		if _, found = g.inRuntimeDir(socket, name); found {
			g.setenv("WAYLAND_DISPLAY", name)
		}
	}
	return found
}

func (g grant) x11() bool {
	host, screen, ok := strings.Cut(g.Host.Getenv("DISPLAY"), ":")
	number, _, _ := strings.Cut(screen, ".")
	if _, err := strconv.Atoi(number); !ok || err != nil {
		return false
	}
	if local := host == "" || host == "unix"; local && !g.show(overlay.ReadOnly, "/tmp/.X11-unix/X"+number, "") {
		return false
	}
	g.passenv("DISPLAY")
	if dest, found := g.inRuntimeDir(cmp.Or(g.Host.Getenv("XAUTHORITY"), g.home+"/.Xauthority"), "Xauthority"); found {
		g.setenv("XAUTHORITY", dest)
	}
	return true
}

// audio lets in the sound card only where there is no sound server.
func (g grant) audio() bool {
	const pulse, pipewire = "pulse/native", "pipewire-0"
	server, ok := strings.CutPrefix(g.Host.Getenv("PULSE_SERVER"), "unix:")
	if !ok {
		server = pulse
	}
	_, hasPulse := g.inRuntimeDir(server, pulse)
	_, hasPipewire := g.inRuntimeDir(pipewire, pipewire)
	return hasPulse || hasPipewire || g.devices("/dev/snd")
}
