package policy_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// pasteable returns the config lines at the end of a list.
func pasteable(r harness.Result) string {
	_, lines, _ := strings.Cut(r.Stderr, ".sylph-sbx.toml:\n")
	return lines
}

func TestWhyEndsInConfigThatWorks(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(_ *testing.T, e *harness.Env) {
		e.Git()
		for _, file := range []string{"~/data/input", "~/data/unasked", "../beside/a b", "~/linked/target", "~/out/old"} {
			e.Write(file, "text\n")
		}
		e.Write("~/tools/tool", "#!/bin/sh\n")
		e.Sh("ln -s ~/linked/target link")
		const script = `all=yes; test -e ~/nowhere
			for step in 'cat ~/data/input' 'cat ../beside/"a b"' 'cat link' '~/tools/tool' 'echo >~/out/new' 'unshare -U true'; do
				sh -c "$step" >/dev/null 2>&1 || all=no
			done; echo $all`
		r := e.Sbx("--why", "sh", "-c", script).OK().Prints("no").
			Says("--ro ~/data/input", "beside/a b'", "--ro ~/linked/target", "--ro ~/tools/tool", "--rw ~/out", "unshare  --allow userns").
			Omits("nowhere", "unasked")
		e.Config("%s", pasteable(r))
		e.Sbx("--why", "sh", "-c", script).OK().Prints("yes").Says("asked for nothing")
	})
}

func TestWhySuggestsNoSecret(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	for _, file := range []string{"~/.ssh/work", "~/.config/gh/hosts.yml", "~/api-token", "~/private/notes", "keys"} {
		e.Write(file, "hush")
	}
	e.Config(`never-mount = ["~/private", "keys"]`)
	e.Sh("ln -s ~/.ssh/work ~/harmless")
	const script = "cat ~/.ssh/work ~/api-token ~/private/notes keys ~/harmless; ls ~/.config/; echo >>$HOME/.ssh/work; true"
	for _, mode := range [][]string{nil, {"--blacklist", "--mask", e.Path("~/api-token")}} {
		r := e.Sbx(append(mode, "--why", "sh", "-c", script)...).OK().Omits("hush")
		_, list, _ := strings.Cut(r.Stderr, "kept them from it")
		assert.Contains(t, list, "~/.ssh", "~/api-token", "~/private", "keys")
		if strings.Contains(list, "--r") || pasteable(r) != "" {
			t.Errorf("a flag is offered:%s", list)
		}
	}
}

func TestWhyChangesNoResult(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("main.c", "#include <stdio.h>\nint main(void) { return 3; }\n")
	e.Git()
	e.Sbx("--why", "sh", "-c", "cc main.c && git status && ./a.out").Exits(3).Says("asked for nothing")
	e.Sbx("--why", "--allow", "32bit", "unshare", "-U", "true").Fails().Says("Operation not permitted")
	e.Sbx("--why", "--project", ".:/work", "git", "config", "user.name", "x").Fails().Says(".git/config  --git writable", `git = "writable"`)
}

func TestWhyNamesTheNetwork(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	server := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer server.Close()
	port := fmt.Sprint(server.Addr().(*net.TCPAddr).Port)
	r := e.Sbx("--why", "--net", "none", "bash", "-c", ": </dev/tcp/127.0.0.1/"+port).Fails().Says("--host-port " + port)
	e.Config("%s", pasteable(r))
	e.Sbx("--net", "none", "bash", "-c", ": </dev/tcp/127.0.0.1/"+port).OK()
	e.Sbx("--why", "--net", "allowlist", "curl", "-sf", "http://unlisted.invalid").Fails().Says(`allow-hosts = ["unlisted.invalid:80"]`)
}
