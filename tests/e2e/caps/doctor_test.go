package caps_test

import (
	"slices"
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

type finding struct {
	Name, Status, Detail string
	Fix                  []string
}

func expectFinding(t *testing.T, result harness.Result, name, status string, texts ...string) {
	t.Helper()
	var all []finding
	result.JSON(&all)
	if !slices.ContainsFunc(all, func(f finding) bool {
		said := f.Detail + "\n" + strings.Join(f.Fix, "\n")
		lacks := func(text string) bool { return !strings.Contains(said, text) }
		return f.Name == name && f.Status == status && !slices.ContainsFunc(texts, lacks)
	}) {
		t.Errorf("want %s: %s, with %q\n%s", name, status, texts, result)
	}
}

func TestDoctor(t *testing.T)     { testDoctor(t) }
func TestRootDoctor(t *testing.T) { testDoctor(t) }

func testDoctor(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	result := e.Sbx("doctor", "--json").OK()
	expectFinding(t, result, "sandbox", "ok")
	expectFinding(t, result, "scope", "warn", "watchdog")

	e.UseBwrap(harness.OldBwrap)
	expectFinding(t, e.Sbx("doctor", "--json").OK(), "overlays", "warn", "0.11")
	e.Config(`enforce = "systemd"`)
	expectFinding(t, e.Sbx("doctor", "--json").Exits(1), "scope", "fail")
	e.Config(`memroy = "1G"`)
	result = e.Sbx("doctor", "--json").Exits(1)
	expectFinding(t, result, "config", "fail", "memroy")
	expectFinding(t, result, "sandbox", "ok")
	e.Sbx("doctor", "--apparmor-profile").OK().Prints("userns,", harness.Staged("bin/sylph-sbx"))
}

func TestGuestDoctor(t *testing.T) {
	e := harness.New(t)
	result := e.Sbx("doctor", "--json").OK()
	expectFinding(t, result, "scope", "ok")
	expectFinding(t, result, "lingering", "ok")
	awaitNoUnit(t, e)

	// Doctor's word on abstract sockets agrees with what a job can do.
	const address = `import socket; s = socket.socket(socket.AF_UNIX); name = "\0sylph-doctor-test"; `
	e.Start(e.Command("python3", "-Suc", address+"s.bind(name); s.listen(); print('up'); s.accept(); s.accept()")).Await("up")
	if e.Sbx("--", "python3", "-Sc", address+"s.connect(name)").Code == 0 {
		expectFinding(t, result, "abstract sockets", "warn", "--net")
	} else {
		expectFinding(t, result, "abstract sockets", "ok")
	}

	// The file is logind's whole record; loginctl would also stop the manager.
	e.Sh("sudo rm /var/lib/systemd/linger/$USER")
	defer e.Sh("sudo touch /var/lib/systemd/linger/$USER")
	expectFinding(t, e.Sbx("doctor", "--json").OK(), "lingering", "warn", "enable-linger")
}

// Each host is this one, with a real refusal arranged by an outer bwrap, and
// with the files in /proc/sys/kernel that would tell its reason.
func TestHostThatCannotSandbox(t *testing.T) {
	noNamespaces := []string{"--unshare-user", "--disable-userns"}
	for _, host := range []struct {
		name       string
		outer      []string
		sysctl     map[string]string
		cause, fix string
	}{
		{"no user namespaces", noNamespaces, nil, "user namespaces", "user.max_user_namespaces"},
		{"Debian's switch", noNamespaces, map[string]string{"unprivileged_userns_clone": "0"},
			"turned off", "sysctl -w kernel.unprivileged_userns_clone=1"},
		{"Ubuntu 24.04", noNamespaces, map[string]string{"apparmor_restrict_unprivileged_userns": "1"},
			"AppArmor", "sudo apparmor_parser -r /etc/apparmor.d/sylph-sbx"},
		{"WSL 1", noNamespaces, map[string]string{"osrelease": "4.4.0-19041-Microsoft"}, "WSL 1", "wsl --set-version"},
		{"Docker", []string{"--ro-bind", "/dev/null", "/proc/keys"}, nil, "/proc", "systempaths=unconfined"},
	} {
		t.Run(host.name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			outer := slices.Concat([]string{"--dev-bind", "/", "/"}, host.outer)
			for name, value := range host.sysctl {
				e.Write("~/kernel/"+name, value+"\n")
				e.Sh("cat /proc/sys/kernel/overflowuid | tee ~/kernel/overflowuid >~/kernel/overflowgid")
				outer = append(outer, "--ro-bind", e.Path("~/kernel"), "/proc/sys/kernel")
			}
			expectRefusal(t, e, "sandbox", host.cause, host.fix, func(args ...string) harness.Result {
				return e.Run("bwrap", slices.Concat(outer, []string{"sylph-sbx"}, args)...)
			})
		})
	}
}

func TestAncientBwrap(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write(e.Root+"/bin/bwrap", "#!/bin/sh\necho 'usage: bwrap [--unshare-user] [--tmpfs DEST] COMMAND'\n")
	e.PrependPath(e.Root + "/bin")
	expectRefusal(t, e, "bubblewrap", "too old", "0.8 or later", e.Sbx)
}

func expectRefusal(t *testing.T, e *harness.Env, check, cause, fix string, sbx func(...string) harness.Result) {
	t.Helper()
	sbx("--", "touch", "ran").Exits(125).Says(cause, fix)
	if e.Exists("ran") {
		t.Error("the job ran")
	}
	expectFinding(t, sbx("doctor", "--json").Exits(1), check, "fail", cause, fix)
}
