package host

import (
	"fmt"
	"os"
	"strings"

	"sylph-sbx/internal/text"
)

// Diagnose adds the cause and the fix to bubblewrap's failure to start, where it can tell them.
func Diagnose(failure error) error {
	cause, fix := diagnose(failure.Error())
	if cause == "" {
		return text.Hint(failure, "sylph-sbx doctor checks this machine, and --dry-run lists the mounts")
	}
	failure = fmt.Errorf("%s (%w)", cause, failure)
	for _, step := range fix {
		failure = text.Hint(failure, "%s", step)
	}
	return failure
}

func diagnose(output string) (cause string, fix []string) {
	says := func(part string) bool { return strings.Contains(output, part) }
	// Under AppArmor's restriction the namespace is made, and its first use is denied.
	namespace := says("new namespace") || says("user ns") || says("setting up uid map") || says("RTM_NEW")
	switch {
	case strings.HasSuffix(sysctl("kernel.osrelease"), "-Microsoft"):
		return "WSL 1 has no user namespaces", []string{"convert this distribution in PowerShell: wsl --set-version NAME 2"}
	case namespace && sysctl("user.max_user_namespaces") == "0":
		return "user namespaces are turned off", setSysctl("user.max_user_namespaces=15000")
	case namespace && sysctl("kernel.unprivileged_userns_clone") == "0":
		return "user namespaces are turned off", setSysctl("kernel.unprivileged_userns_clone=1")
	case namespace && sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor denies user namespaces to sylph-sbx", []string{
			"sylph-sbx doctor --apparmor-profile | sudo tee /etc/apparmor.d/sylph-sbx",
			"sudo apparmor_parser -r /etc/apparmor.d/sylph-sbx",
		}
	case says("mount proc"):
		return "parts of /proc are masked here, as in a container",
			[]string{"start the container with --security-opt systempaths=unconfined"}
	case namespace && says("ENOSPC"):
		return "no more user namespaces may be made here",
			[]string{"in another sandbox, have it allow them; else raise the sysctl user.max_user_namespaces"}
	case namespace || says("make / slave"):
		return "user namespaces, or mounts in them, are refused here", []string{
			"in a container, start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
				"--security-opt systempaths=unconfined",
		}
	}
	return "", nil
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

func setSysctl(setting string) []string {
	return []string{
		"sudo sysctl -w " + setting,
		"echo " + setting + " | sudo tee /etc/sysctl.d/99-sylph-sbx.conf",
	}
}
