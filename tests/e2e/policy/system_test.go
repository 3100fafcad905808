package policy_test

import (
	"slices"
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// onMachine returns what runs a script on a machine whose /etc, /opt and /var/lib
// are the folders of those names in the Env. Each has an app with a public file,
// one for its group, one for its owner, and a socket.
func onMachine(t *testing.T, e *harness.Env) func(script string) harness.Result {
	options := []string{"--dev-bind", "/", "/"}
	for _, tree := range []string{"/etc", "/opt", "/var/lib"} {
		dir := e.Root + tree
		e.Sh(`umask 022; mkdir -p ` + dir + `/app/deep; cd ` + dir + `/app; echo public >deep/public
			echo kept >deep/group; chmod 640 deep/group; mkdir -m 700 own; echo kept >own/file`)
		listen(t, dir+"/app/app.sock")
		options = append(options, "--bind", dir, tree)
	}
	e.Sh(`umask 022; cd ` + e.Root + `/etc; cp -a /etc/passwd /etc/ld.so.cache /etc/alternatives .; echo "devs:x:$(id -g):" >group
		echo 0123456789abcdef0123456789abcdef >machine-id; mkdir wireguard; echo kept >wireguard/wg0.conf`)
	e.Install("connect")
	return func(script string) harness.Result {
		return e.Run("bwrap", slices.Concat(options, []string{"sh", "-c", script})...)
	}
}

func showsOnlyWhatAnyoneMayRead(t *testing.T, flags string) {
	e := harness.New(t)
	run := onMachine(t, e)
	for _, app := range []string{"/etc/app", "/opt/app", "/var/lib/app"} {
		script := `sh -c 'cd ` + app + `; cat deep/public deep/group own/file; $OLDPWD/connect app.sock && echo connected; true'`
		run(script).OK().Prints("public\nkept\nkept\nconnected")
		run("sylph-sbx "+flags+" "+script).OK().Prints("public").Omits("kept", "connected")
		run("sylph-sbx " + flags + " --ro " + app + "/deep/group cat " + app + "/deep/group").OK().Prints("kept")
	}
	run("sylph-sbx " + flags + " cat /etc/wireguard/wg0.conf").Fails().Omits("kept\n")
	run("sleep 0.02; umask 027; echo kept >/opt/app/deep/new; sylph-sbx " + flags + " sh -c 'cat /opt/app/deep/new; true'").OK().Omits("kept")
}

func TestTheSystemShowsOnlyWhatAnyoneMayRead(t *testing.T) { showsOnlyWhatAnyoneMayRead(t, "") }
func TestRootsJobReadsOnlyWhatAnyoneMay(t *testing.T)      { showsOnlyWhatAnyoneMayRead(t, "") }
func TestRootsJobReadsOnlyWhatAnyoneMayBlacklist(t *testing.T) {
	showsOnlyWhatAnyoneMayRead(t, "--blacklist")
}

func TestTheJobsGroupAndMachine(t *testing.T) {
	e := harness.New(t)
	run := onMachine(t, e)
	run("sylph-sbx id -gn").OK().Prints("devs")
	id := run("sylph-sbx cat /etc/machine-id").OK().Omits("0123456789abcdef").Stdout
	assert.Equal(t, "the length of the id", len(id), 33)
	run("sylph-sbx cat /etc/machine-id").OK().Prints(id)
}

func TestAProjectInOptKeepsItsPrivateFiles(t *testing.T) {
	e := harness.New(t)
	onMachine(t, e)("cd /opt/app/own; echo mine >key; chmod 600 key; sylph-sbx cat key").OK().Prints("mine")
}

func sameAsOutside(t *testing.T, scripts ...string) {
	e := harness.New(t)
	for _, script := range scripts {
		assert.Equal(t, script, e.Sbx("sh", "-ec", script).OK().Stdout, e.Run("sh", "-ec", script).OK().Stdout)
	}
}

const topology = "lscpu --parse=CPU,CORE,SOCKET"

func TestTheSystemIsTheSystem(t *testing.T) {
	sameAsOutside(t, topology, "getent passwd daemon; id -un; id -gn", "cat /etc/login.defs; ls /etc/alternatives",
		"touch a; fakeroot sh -c 'chown 0:0 a; stat -c %U a'")
}

func TestRootsJobSeesTheCPUsAndNoMoreOfSys(t *testing.T) {
	sameAsOutside(t, topology)
	harness.New(t).Sbx("find", "/sys", "-path", "/sys/fs", "-prune", "-o", "-type", "f", "-name", "crash_notes", "-print").OK().Omits("crash_notes")
}

func TestSSHTakesTheSystemsIncludes(t *testing.T) {
	e := harness.New(t)
	run := onMachine(t, e)
	// A file of root's, which looks like nobody's inside, and is a valid config.
	run(`mkdir -m 755 /etc/ssh; ln -s /usr/lib/os-release /etc/ssh/site; umask 022
		printf 'IgnoreUnknown *\nInclude /etc/ssh/site\n' >/etc/ssh/ssh_config`).OK()
	run("ssh -TG example.org").Fails().Says("Bad owner")
	for _, mode := range []string{"", "--blacklist"} {
		run("sylph-sbx " + mode + " ssh -TG example.org").OK()
	}
}

func TestLossesAreTold(t *testing.T) {
	for _, c := range []struct{ command, says string }{
		{"cp a ../result", "result; to keep it"},
		{"cp a ~/out.mp4", "~/out.mp4; to keep it, make it first and add --rw ~/out.mp4"},
		{"sh -c 'mkdir ~/Downloads; cp a ~/Downloads'", "to keep it, add --rw ~/Downloads"},
		{"git config --global user.name B", "only a copy: the change to ~/.gitconfig"},
		{"cp a /var/tmp/", "outside the project: /var/tmp/a"},
		{"sh -c 'echo alias >>~/.bashrc'", "thrown away, since it lies outside the project: ~/.bashrc"},
		{"sort --output=/tmp/sorted a", "/tmp/sorted"},
		{"cp a ~/Downloads/new", "cannot see ~/Downloads; to let it write there, add --rw ~/Downloads"},
		{"cat ~/Downloads/clip", "cannot see ~/Downloads/clip; to let it in, add --ro ~/Downloads/clip"},
		{"sh -c 'cat ~/Downloads/clip'", "add --ro ~/Downloads/clip"},
		{"cat linked/clip", "add --ro ~/Downloads/clip"},
		{"ls -L linked", "add --ro ~/Downloads"},
		{"cat ~/.ssh/id", "cannot see ~/.ssh/id; secrets are kept there"},
		{"sh -c 'setsid sleep 600 >/dev/null 2>&1 & until grep -q sleep /proc/$!/comm; do :; done'", "left it running: sleep"},
		{"cp -a shared copy", "shared has an ACL"},

		{"sh -c 'mkdir -p ~/.cache/tool; cp a ~/.cache/tool; cp a /tmp/scratch; cp a b; cat a | cat'", ""},
		{"--ro ~/Downloads cat ~/Downloads/clip /etc/hosts /dev/null /proc/cpuinfo", ""},
		{"--rw ~/Downloads cp a ~/Downloads", ""},
		{"echo ~/nowhere origin/main s/a/b/ https://example.org/x / /tmp", ""},
		{"--quiet cp a ../result", ""},
	} {
		e := harness.New(t)
		e.Sh("mkdir ~/Downloads ~/.ssh; touch a shared ~/Downloads/clip ~/.ssh/id; ln -s ~/Downloads linked; setfacl -m u:daemon:r shared")
		result := e.Run("sh", "-c", "sylph-sbx --enforce watchdog "+c.command)
		if result.Says(c.says); c.says == "" || strings.Contains(c.says, "secrets") {
			result.Omits("add --")
		}
		if c.says == "" {
			assert.Equal(t, c.command, result.OK().Stderr, "")
		}
	}
}

func TestAnUnchangedEtcIsNotCopiedAgain(t *testing.T) {
	e := harness.New(t)
	run := onMachine(t, e)
	const start = "sylph-sbx grep -q proc /etc/mtab && ls -i ~/.local/state/sylph-sbx/etc | grep -v closed"
	first := run("ln -s ../proc/self/mounts /etc/mtab; " + start).OK().Stdout
	assert.Equal(t, "the copies", run(start).OK().Stdout, first)
}

// A start counts on the last copy of /etc, and must not let the job have it.
func TestAChangeToEtcReachesTheVeryNextJob(t *testing.T) {
	run := onMachine(t, harness.New(t))
	const read = "sleep 0.02; sylph-sbx cat /etc/app.conf; "
	run("umask 022; echo first >/etc/app.conf; " + read + "echo second >/etc/app.conf; " + read).OK().Prints("first\nsecond")
	run(read + "chmod 600 /etc/app.conf; " + read).Fails().Says("No such file")
}

func TestNeighboursOfNeighboursAreNamed(t *testing.T) {
	e := harness.New(t)
	e.Write("Cargo.toml", `one = { path = "../one" }`)
	e.Write("../one/Cargo.toml", `two = { path = "../two" }`)
	e.Write("../two/Cargo.toml", `one = { path = "../one" }`)
	e.Sbx("--ro", "../one", "sh", "-c", "exit 1").Fails().Says("--ro " + e.Root + "/two").Omits("--ro " + e.Root + "/one")

	e.Write("go.mod", "module app")
	e.Write("../lib/go.mod", "module lib")
	e.Write("../go.work", "use ./project\nuse ./lib")
	e.Sbx("sh", "-c", "exit 1").Fails().Says("--ro " + e.Root + "/lib")
}

func TestASocketIsHiddenAtAnyDepth(t *testing.T) {
	e := harness.New(t)
	onMachine(t, e)(`mkdir -p $(seq -f /opt/%g 600) /opt/z/run; chmod -R a+rX /opt
		python3 -c 'import socket, subprocess
s = socket.socket(socket.AF_UNIX); s.bind("/opt/z/run/s"); s.listen()
for prefix in [], ["sylph-sbx"]: print(subprocess.call(prefix + ["./connect", "/opt/z/run/s"]))'`).OK().Prints("0\n1\n")
}

func TestRootsJobReadsNoClosedFileAtAnyDepth(t *testing.T) {
	onMachine(t, harness.New(t))(`umask 022; mkdir -p $(seq -f /opt/%g 600) /opt/z/deep; echo public >/opt/z/deep/a
		umask 077; echo kept >/opt/z/deep/b; cat /opt/z/deep/b >/dev/null && sylph-sbx cat /opt/z/deep/a /opt/z/deep/b`).Prints("public").Omits("kept")
}
