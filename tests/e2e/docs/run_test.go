package docs

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/internal/text"
	"sylph-sbx/tests/harness"
	"sylph-sbx/tests/mockapi"
)

// TestExamplesRun runs each page from top to bottom as one script, in a small
// project, with a mock for the models and a second machine called buildbox.
func TestExamplesRun(t *testing.T) {
	for _, page := range pages(t) {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			e := reader(t)
			// Files, as a pipe would wait for whatever an example leaves running.
			log := e.Root + "/log"
			script := e.Write(e.Root+"/page.sh", "exec >"+log+" 2>&1\n"+pageScript(t, e, page))
			if e.Run("sh", "-e", script).Code != 0 {
				output := e.Read(log)
				t.Errorf("an example failed:\n%s", output[max(0, strings.LastIndex(output, "=== ")):])
			}
		})
	}
}

func pageScript(t *testing.T, e *harness.Env, page string) string {
	var script strings.Builder
	for _, b := range blocks(e.Read(harness.Repo(page))) {
		content := func() string { return e.Write(fmt.Sprintf("%s/block-%d", e.Root, b.line), b.body) }
		switch path, isFile := strings.CutPrefix(b.mode, "file="); {
		case isFile:
			if strings.HasPrefix(path, "~/") {
				path = e.Path(path)
			}
			fmt.Fprintf(&script, "mkdir -p \"$(dirname %s)\"; cp %s %[1]s\n", text.Quote(path), content())
		case b.mode == "config":
			fmt.Fprintf(&script, "cat %s >>~/.config/sylph-sbx/config.toml; sylph-sbx config check\n", content())
		case b.language == "sh" && b.mode == "":
			fmt.Fprintf(&script, "echo === %s:%d; set -x\n%s{ set +x; } 2>/dev/null\n", page, b.line, b.body)
		case b.mode != "" && b.mode != "syntax", slices.Contains([]string{"", "bash", "shell", "console"}, b.language):
			t.Errorf("%s:%d: ```%s %s would go unchecked; use sh, sh syntax or text", page, b.line, b.language, b.mode)
		}
	}
	return script.String()
}

// reader returns the world of someone who tries the examples.
func reader(t *testing.T) *harness.Env {
	e := harness.New(t)
	e.UseRust()
	for name, content := range map[string]string{
		"go.mod":            "module sample\n\ngo 1.21\n",
		"sample.go":         "package sample\n",
		"Cargo.toml":        "[package]\nname = \"sample\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"src/main.rs":       "fn main() {}\n",
		"package.json":      `{"name": "sample", "scripts": {"build": "true", "test": "true"}}`,
		"package-lock.json": `{"name": "sample", "lockfileVersion": 3, "packages": {"": {"name": "sample"}}}`,
		"Makefile":          "all build check test:\n\t@echo made $@\n",
		"README.md":         "A sample project.\n",
		".gitignore":        "/target\n/Cargo.lock\n/node_modules\n",
		"~/.npmrc":          "audit=false\nfund=false\nupdate-notifier=false\n",
	} {
		e.Write(name, content)
	}
	e.Git()
	// In extra-config, so that the pages' own config can be appended to this file.
	agents := e.Write("~/.config/mock.toml", mockapi.Start(t).Config(e.Write("~/.mock-key", mockapi.Key)))
	e.Config("extra-config = %q\n", agents)
	addBuildbox(e)
	return e
}

// addBuildbox makes ssh buildbox log in through a real sshd, started on a pipe.
func addBuildbox(e *harness.Env) {
	dir := e.Root + "/ssh"
	e.Sh(fmt.Sprintf("mkdir %s; cd %[1]s; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done", dir))
	e.Write(dir+"/sshd_config", fmt.Sprintf(
		"HostKey %s/host\nAuthorizedKeysFile %[1]s/user.pub\nStrictModes no\nSetEnv HOME=%s PATH=%s\n",
		dir, e.Home, os.Getenv("PATH")))
	e.Write(dir+"/ssh_config", fmt.Sprintf(
		"Host buildbox\nProxyCommand %s -i -f %s/sshd_config\nIdentityFile %[2]s/user\nUserKnownHostsFile %[2]s/known\n",
		strings.TrimSpace(e.Sh("command -v sshd")), dir))
	e.Write(dir+"/known", "buildbox "+e.Read(dir+"/host.pub"))
	e.Write(dir+"/bin/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s/ssh_config \"$@\"\n", strings.TrimSpace(e.Sh("command -v ssh")), dir))
	e.PrependPath(dir + "/bin")
}
