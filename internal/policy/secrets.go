package policy

import (
	"cmp"
	"path/filepath"
	"slices"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/public"
	"sylph-sbx/overlay"
)

// systemSecrets are closed in every mode, whatever their modes say.
var systemSecrets = public.Secrets{
	"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/krb5.keytab", "/etc/ssl/private", "/etc/pki/tls/private",
	"/etc/letsencrypt", "/etc/credstore", "/etc/wireguard", "/etc/openvpn", "/etc/netplan", "/etc/wpa_supplicant", "/etc/ppp",
	"/etc/NetworkManager/system-connections", "/etc/kubernetes", "/etc/rancher", "/etc/docker", "/etc/vault.d", "/etc/.git",
	"/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/etc/mysql/debian.cnf", "/etc/pki/entitlement", "/etc/gitlab-runner",
	"/var/lib/docker", "/var/lib/containerd", "/var/lib/kubelet", "/var/lib/rancher", "/var/lib/tailscale", "/var/lib/cloud",
	"/var/lib/jenkins", "/var/lib/lxd", "/var/lib/incus", "/var/backups",
	// Sockets outside /run, which is private in every mode.
	"/var/snap/lxd/common/lxd/unix.socket", "/nix/var/nix/daemon-socket", "/var/guix/daemon-socket", "/mnt/wslg",
}

// homeSecrets are where well-known programs keep keys, tokens, history and sockets.
var homeSecrets = []string{
	".ssh", ".gnupg", ".pki", ".password-store", ".netrc", ".authinfo", ".git-credentials", ".git-credential-cache",
	".Xauthority", ".ICEauthority", ".1password", ".vault-token", ".pgpass", ".my.cnf", ".s3cfg", ".boto",
	".aws", ".azure", ".oci", ".kube", ".docker", ".lima", ".colima", ".terraformrc", ".terraform.d/credentials.tfrc.json",
	".npmrc", ".yarnrc.yml", ".pypirc", ".pip/pip.conf", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
	".m2/settings.xml", ".gradle/gradle.properties",
	".m2/settings-security.xml", ".gradle/daemon", ".dotnet/corefx", ".cache/deno/location_data", ".bundle/config", ".composer/auth.json",
	".nuget/NuGet", ".condarc", ".yarnrc", ".bunfig.toml", ".claude", ".claude.json", ".codex", ".gemini",
	".mozilla", ".thunderbird", ".var/app", "snap/firefox", "snap/chromium",
	".bash_history", ".zsh_history", ".python_history", ".psql_history", ".mysql_history",
	".cache/git/credential", ".cache/huggingface/token",
}

// configSecrets lie below XDG_CONFIG_HOME, and dataSecrets below XDG_DATA_HOME.
var (
	configSecrets = []string{
		"git/credentials", "gh", "hub", "glab-cli", "tea", "gcloud", "doctl", "rclone", "op", "sops", "Bitwarden",
		"pnpm/auth.ini", "pnpm/rc", "pypoetry/auth.toml", "composer/auth.json",
		"containers/auth.json", "pip/pip.conf", "github-copilot", "pulse/cookie",
		"google-chrome", "chromium", "BraveSoftware", "microsoft-edge", "mozilla", "Signal", "Slack", "discord", "Code",
	}
	dataSecrets = []string{"keyrings", "kwalletd", "fish/fish_history", "atuin", "gem/credentials", "uv/credentials", "containers/podman/machine"}
)

// tmpSockets are how the names start of what programs keep in /tmp for their sockets.
var tmpSockets = []string{
	".X11-unix", ".ICE-unix", "ssh-", "tmux-", "uscreens", "zellij-", "nvim.", "emacs", "pulse-", "podman-run-",
	"krb5cc_", "xauth", "runtime-",
}

// secretStores returns every known place of a secret or a socket.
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
	return append(paths, systemSecrets...)
}

// SecretPlaces returns the paths that nothing should suggest letting into a job:
// the known stores, and all that its plan hides.
func SecretPlaces(spec *plan.Spec) []string {
	p := &planner{Request: Request{Host: spec.Host}}
	p.home, _ = spec.Host.Home() // the plan has passed this
	paths := slices.Concat(p.secretStores(), p.socketsInTmp(), []string{p.Host.Getenv("XDG_RUNTIME_DIR")})
	for _, m := range spec.Mounts {
		if m.Kind == overlay.Hide || m.Kind == overlay.File && m.CopyOf != "" { // the second is a copy without tokens
			paths = append(paths, cmp.Or(m.CopyOf, m.Source))
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
	for _, path := range paths {
		if resolved, err := p.Host.Resolve(path); err == nil && resolved != path {
			paths = append(paths, resolved)
		}
	}
	return paths
}
