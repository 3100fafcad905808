// Package install checks what people install: the packages, and a clone.
package install

import (
	"debug/elf"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, makeDist, installFromClone) }

// makeDist leaves paths in the binaries: trimming them would compile every
// dependency a second time.
func makeDist(stage string) error {
	return script(`(cd ../../../cmd && printf 'bin/%s\n' *) >"$1/programs"
		make -C ../../.. dist DIST="$1/dist" VERSION=1.2.3 TRIMPATH=`, stage)
}

// installFromClone installs the last commit, and removes the clone.
func installFromClone(stage string) error {
	return script(`git clone -q "file://$(git rev-parse --show-toplevel)" "$1/clone"
		XDG_CONFIG_HOME="$1/config" make -C "$1/clone" install PREFIX="$1/my prefix" LINK_CONFIG=no
		rm -rf "$1/clone"`, stage)
}

func script(lines, stage string) error {
	if output, err := exec.Command("sh", "-ec", lines, "sh", stage).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", lines, err, output)
	}
	return nil
}

// programs are all that cmd holds.
func programs(e *harness.Env) []string { return strings.Fields(e.Read(harness.Staged("programs"))) }

func everyFile(e *harness.Env) []string {
	files := append(programs(e),
		"share/bash-completion/completions/sylph-sbx", "share/fish/vendor_completions.d/sylph-sbx.fish",
		"/_sylph-sbx", "share/man/man1/sylph-sbx.1",
		"share/doc/sylph-sbx/config-example.toml", "share/doc/sylph-sbx/docs/runners.md",
		"share/sylph-sbx/apparmor/sylph-sbx")
	// Commands of each depth, and of each side program.
	for _, page := range strings.Fields("pause pr volume-rm agent-steps config-shims-add image-build tui server cron-add pipeline-resume") {
		files = append(files, "share/man/man1/sylph-sbx-"+page+".1")
	}
	return files
}

func TestInstalledCloneRunsABuild(t *testing.T) {
	e, prefix := harness.New(t), harness.Staged("my prefix")
	e.Run("find", prefix).OK().Prints(everyFile(e)...)
	e.Write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"built inside\"); }\n")
	e.Write("Makefile", "run: hello\n\ttest -n \"$$SYLPH_SANDBOX\" && ./hello\n")
	e.Run(prefix+"/bin/sylph-sbx", "make").OK().Prints("built inside")
	e.Run(prefix+"/bin/sylph-sbx", "image", "list", "--json").OK().Prints("[]")

	e.Run("cp", "-R", prefix, "copy").OK()
	e.Run("make", "-C", harness.Repo(""), "uninstall", "PREFIX="+e.Path("copy")).OK()
	if left := e.Sh("find copy -name '*sylph*'"); left != "" {
		t.Errorf("make uninstall left:\n%s", left)
	}
}

func TestConfigIsLinkedOnlyWhenAskedAndAbsent(t *testing.T) {
	const config = "~/.config/sylph-sbx/config.toml"
	e, offer := harness.New(t), harness.Repo("scripts/link-config")
	if e.Run(offer).OK().Prints("make link-config"); e.Exists(config) {
		t.Fatal("the config was linked unasked")
	}
	e.Setenv("LINK_CONFIG", "yes")
	e.Run(offer).OK()
	e.Run("readlink", e.Path(config)).OK().Prints(harness.Repo("config-example.toml"))
	e.Sbx("config", "check").OK()

	e.Run("rm", e.Path(config)).OK()
	e.Config("cpus = 1\n")
	if e.Run(offer).OK(); e.Read(config) != "cpus = 1\n" {
		t.Error("an existing config was replaced")
	}
}

func TestArchivesHoldStaticBinaries(t *testing.T) {
	e := harness.New(t)
	e.Sh("cd " + harness.Staged("dist") + "; sha256sum --check SHA256SUMS")
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		name := "sylph-sbx_1.2.3_linux_" + arch
		e.Run("tar", "-xvzf", harness.Staged("dist/"+name+".tar.gz")).OK().Prints(everyFile(e)...)
		for _, program := range programs(e) {
			binary, err := elf.Open(e.Path(name + "/" + program))
			if err != nil {
				t.Fatal(err)
			}
			if binary.Machine != machine || binary.Section(".interp") != nil {
				t.Errorf("%s/%s is no static binary for %s", name, program, arch)
			}
			binary.Close()
		}
	}

	// qemu-user gets as far as the plan: it can neither start the init nor filter system calls.
	arm64 := "sylph-sbx_1.2.3_linux_arm64/bin/sylph-sbx"
	e.Run("qemu-aarch64", arm64, "version").OK().Prints("1.2.3", "arm64")
	e.Run("qemu-aarch64", arm64, "--config", harness.Staged("config-example.toml"), "--memory", "1G", "--dry-run", "true").
		OK().Prints("1 GiB", e.Project)
	e.Run("qemu-aarch64", arm64+"-image", "image", "--help").OK().Prints("pull")
	e.Run("qemu-aarch64", arm64+"-tui", "extra").Fails().Says("takes no arguments")
}

func TestRPMsHoldEveryFile(t *testing.T) {
	e := harness.New(t)
	for _, arch := range []string{"x86_64", "aarch64"} {
		rpm := harness.Staged("dist/sylph-sbx-1.2.3-1." + arch + ".rpm")
		e.Run("rpm", "--query", "--list", "--requires", "--package", rpm).OK().Prints(everyFile(e)...).Prints("bubblewrap")
	}
}

func TestGuestInstallsTheDebAndRunsACappedJob(t *testing.T) {
	e := harness.New(t)
	e.Setenv("PATH", "/usr/bin:/usr/sbin") // the guest's own bwrap, and no staged binary
	e.Run("sudo", "dpkg", "--install", harness.Staged("dist/sylph-sbx_1.2.3_amd64.deb")).OK()
	e.Run("dpkg", "--listfiles", "sylph-sbx").OK().Prints(everyFile(e)...)
	e.Sbx("version").OK().Prints("1.2.3")

	hog := []string{"--enforce", "systemd", "--memory", "100M", "--", "dd", "if=/dev/zero", "of=/dev/null", "count=1"}
	e.Sbx(append(hog, "bs=10M")...).OK()
	e.Sbx(append(hog, "bs=400M")...).Exits(137).Says("memory cap")

	e.Run("sudo", "dpkg", "--purge", "sylph-sbx").OK()
	if e.Exists("/usr/bin/sylph-sbx") || e.Exists("/usr/share/sylph-sbx") {
		t.Error("the purge left files")
	}
}
