package host

import (
	"fmt"
	"os"
	"strings"

	"sylph-sbx/internal/text"
)

// Diagnose adds the cause and the fix to bubblewrap's failure to start, where it can tell them.
func Diagnose(failure error) error {
	if cause, fix := diagnose(failure.Error(), sysctl); cause != "" {
		return text.Hint(fmt.Errorf("%s (%w)", cause, failure), "%s", fix)
	}
	return text.Hint(failure, "sylph-sbx doctor checks this machine, and --dry-run lists the mounts")
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

func diagnose(output string, sysctl func(string) string) (cause, fix string) {
	says := func(part string) bool { return strings.Contains(output, part) }
	namespace := says("namespace") || says("uid map") || says("RTM_NEW")
	switch {
	case strings.HasSuffix(sysctl("kernel.osrelease"), "-Microsoft"):
		return "WSL 1 has no user namespaces", "convert this distribution in PowerShell: wsl --set-version NAME 2"
	case namespace && sysctl("user.max_user_namespaces") == "0":
		return "user namespaces are turned off", "sudo sysctl -w user.max_user_namespaces=15000, and keep that in /etc/sysctl.d"
	case namespace && sysctl("kernel.unprivileged_userns_clone") == "0":
		return "user namespaces are turned off", "sudo sysctl -w kernel.unprivileged_userns_clone=1, and keep that in /etc/sysctl.d"
	case namespace && sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor denies user namespaces", "sylph-sbx doctor gives the commands that load our profile"
	case says("mount proc"):
		return "parts of /proc are masked here, as in a container", "start the container with --security-opt systempaths=unconfined"
	case namespace:
		return "user namespaces are refused here",
			"in a container, start it with --security-opt seccomp=unconfined; else raise the sysctl user.max_user_namespaces"
	}
	return "", ""
}
