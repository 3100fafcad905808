package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/overlay"
)

// homeSecrets are where well-known programs keep keys, tokens, history and sockets.
var homeSecrets = []string{
	".ssh", ".gnupg", ".pki", ".password-store", ".netrc", ".authinfo", ".git-credentials", ".git-credential-cache",
	".Xauthority", ".ICEauthority", ".1password", ".vault-token", ".pgpass", ".my.cnf", ".s3cfg", ".boto",
	".aws", ".azure", ".oci", ".kube", ".docker", ".lima", ".colima", ".terraformrc", ".terraform.d/credentials.tfrc.json",
	".npmrc", ".yarnrc.yml", ".pypirc", ".pip/pip.conf", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
	".m2/settings.xml", ".gradle/gradle.properties", ".claude", ".claude.json", ".codex", ".gemini",
	".mozilla", ".thunderbird", ".var/app", "snap/firefox", "snap/chromium",
	".bash_history", ".zsh_history", ".python_history", ".psql_history", ".mysql_history",
	".cache/git/credential", ".cache/huggingface/token",
}

// configSecrets lie below XDG_CONFIG_HOME, and dataSecrets below XDG_DATA_HOME.
var (
	configSecrets = []string{
		"git/credentials", "gh", "hub", "glab-cli", "tea", "gcloud", "doctl", "rclone", "op", "sops", "Bitwarden",
		"containers/auth.json", "pip/pip.conf", "github-copilot", "pulse/cookie",
		"google-chrome", "chromium", "BraveSoftware", "microsoft-edge", "mozilla", "Signal", "Slack", "discord", "Code",
	}
	dataSecrets = []string{"keyrings", "kwalletd", "fish/fish_history", "atuin", "containers/podman/machine"}
)

// hostSockets lie outside /run, which is private in every mode.
var hostSockets = []string{
	"/var/snap/lxd/common/lxd/unix.socket", "/var/lib/lxd/unix.socket", "/var/lib/incus/unix.socket",
	"/var/lib/incus/unix.socket.user", "/nix/var/nix/daemon-socket", "/var/guix/daemon-socket", "/mnt/wslg",
}

// rootSecrets are closed to a user's job by their modes, but not to root's.
var rootSecrets = []string{
	"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/krb5.keytab", "/etc/ssh", "/etc/ssl/private",
	"/etc/pki/tls/private", "/etc/letsencrypt", "/etc/wireguard", "/etc/NetworkManager/system-connections",
	"/etc/credstore", "/etc/kubernetes", "/var/lib/docker", "/var/backups",
}

// tmpSockets are how the names start of what programs keep in /tmp for their sockets.
var tmpSockets = []string{
	".X11-unix", ".ICE-unix", "ssh-", "tmux-", "uscreens", "zellij-", "nvim.", "emacs", "pulse-", "podman-run-",
	"krb5cc_", "xauth", "runtime-",
}

// blacklist is the root of blacklist mode: the whole host, read-only, without
// the secrets and sockets that we know of.
func (p *planner) blacklist() error {
	const rule = "blacklist mode"
	p.mount(
		overlay.Mount{Kind: overlay.ReadOnly, Source: "/", Rule: rule},
		overlay.Mount{Kind: overlay.Writable, Source: "/tmp", Rule: rule},
	)
	// Such a home would be writable, or covered by the private /var/tmp.
	if overlay.Within("/tmp", filepath.Dir(p.home)) || overlay.Within("/var/tmp", filepath.Dir(p.home)) {
		p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: p.home, Optional: true, Rule: rule})
	}
	if file, _ := p.Host.Resolve("/etc/resolv.conf"); overlay.Within("/run", file) {
		p.mount(overlay.Mount{
			Phase: overlay.Runtime, Kind: overlay.ReadOnly, Source: "/etc/resolv.conf", Optional: true, Rule: "DNS",
		})
	}
	for _, store := range packageStores {
		p.linkInto(store, filepath.SplitList(p.path))
	}
	p.hideKnown("a known store of secrets", p.secretStores())
	p.hideKnown("a known place for sockets", slices.Concat(hostSockets, p.socketsInTmp(),
		[]string{p.Host.Getenv("XDG_RUNTIME_DIR"), p.Host.Getenv("SSH_AUTH_SOCK")}))
	return nil
}

func (p *planner) secretStores() []string {
	paths := append(filepath.SplitList(p.Host.Getenv("KUBECONFIG")), p.Host.Getenv("GNUPGHOME"), p.Host.Getenv("XAUTHORITY"))
	below := func(dir string, names ...string) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	below(p.home, homeSecrets...)
	below(p.home+"/.config", configSecrets...)
	below(p.home+"/.local/share", dataSecrets...)
	below(p.Host.Getenv("XDG_CONFIG_HOME"), configSecrets...)
	below(p.Host.Getenv("XDG_DATA_HOME"), dataSecrets...)
	below(p.Host.Getenv("CARGO_HOME"), "credentials", "credentials.toml")
	if p.Host.UID == 0 {
		paths = append(paths, rootSecrets...)
	}
	return paths
}

func (p *planner) socketsInTmp() []string {
	var paths []string
	entries, _ := p.Host.ReadDir("/tmp")
	for _, entry := range entries {
		known := slices.ContainsFunc(tmpSockets, func(prefix string) bool { return strings.HasPrefix(entry.Name(), prefix) })
		if entry.Type() == fs.ModeSocket || known && entry.Type() != fs.ModeSymlink {
			paths = append(paths, "/tmp/"+entry.Name())
		}
	}
	return paths
}

// hideKnown spends no mount on what the job could not use anyway, and leaves
// alone what holds the project or the home.
func (p *planner) hideKnown(rule string, paths []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) || !p.Host.Usable(path) {
			continue
		}
		if dir, _ := p.Host.Resolve(path); dir != os.DevNull && !overlay.Within(dir, p.project) && !overlay.Within(dir, p.home) {
			p.mount(overlay.Mount{Phase: overlay.Masks, Kind: overlay.Hide, Source: path, Rule: rule})
		}
	}
}
