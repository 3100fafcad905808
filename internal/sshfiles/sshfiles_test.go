package sshfiles

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func homeWith(t testing.TB, files map[string]string) string {
	home := t.TempDir()
	for name, content := range files {
		file := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func TestSSHReadsTheCopy(t *testing.T) {
	home := homeWith(t, map[string]string{
		".ssh/config": "\uFEFFInclude \"more hosts/*\" absent\r\n\r\n" +
			"Host work # the office\r\n\tHostName = git.example.org\r\n\tInclude ports\r\n\tUser=git\r\n\tIdentityFile ~/.ssh/work\r\n" +
			"\tProxyCommand secret-command\r\n\tUserKnownHostsFile ~/.ssh/work_hosts\r\n" +
			"Match !exec secret-command\r\n\tUser wrong\r\n\tInclude wrong\r\nMatch host executor\r\n\tPort 7\r\n",
		".ssh/more hosts/a":   "Host inner\nProxyJump work\nIdentityFile ~/.ssh/mislaid\n",
		".ssh/ports":          "Port 2222\nHost other\nPort 3\nHost * !a\nConnectTimeout 4\nMatch all\nServerAliveInterval 5\n",
		".ssh/wrong":          "Host *\nUser wrong\n",
		".ssh/work":           "PRIVATE",
		".ssh/work.pub":       "ssh-ed25519 AAAA work\n",
		".ssh/mislaid.pub":    "-----BEGIN PRIVATE\nAAAA\n",
		".ssh/known_hosts":    "one key",
		".ssh/work_hosts":     "two key\n",
		"etc/ssh_config":      "User everyone\n",
		"etc/ssh_known_hosts": "three key\n",
	})
	files, _, err := FromHost(home, home+"/etc", nil)
	if err != nil {
		t.Fatal(err)
	}
	files.SetProxyCommand("gateway %h")
	config := homeWith(t, map[string]string{"config": string(files["config"])}) + "/config"
	for host, wants := range map[string][]string{
		"work": {
			"hostname git.example.org", "port 2222", "user git", "identityfile ~/.ssh/agent-1.pub", "proxycommand gateway %h",
			"connecttimeout 4", "serveraliveinterval 5",
		},
		"inner":     {"proxyjump work", "user everyone", "!proxycommand gateway %h"},
		"executor":  {"port 7", "!connecttimeout 4", "!serveraliveinterval 5"},
		"other":     {"port 22"},
		"localhost": {"!proxycommand gateway %h"},
	} {
		out, err := exec.Command("ssh", "-G", "-F", config, host).CombinedOutput()
		for _, want := range wants {
			line, absent := strings.CutPrefix(want, "!")
			if err != nil || slices.Contains(strings.Split(string(out), "\n"), line) == absent {
				t.Errorf("%s: want %q: %v\n%s", host, want, err, files["config"])
			}
		}
	}
	if got := strings.Join(strings.Fields(string(files["known_hosts"])), " "); got != "one key three key two key" {
		t.Errorf("known_hosts: %q", got)
	}
	for name, content := range files {
		if strings.Contains(string(content), "PRIVATE") || strings.Contains(string(content), "secret") {
			t.Errorf("%s: %s", name, content)
		}
	}
}

func TestRefusals(t *testing.T) {
	home := homeWith(t, map[string]string{".ssh/config": "Include config\n"})
	if _, _, err := FromHost(home, home, nil); err == nil || !strings.Contains(err.Error(), "include itself") {
		t.Errorf("a loop gave %v", err)
	}
	home = homeWith(t, map[string]string{".ssh/config": "UserKnownHostsFile ~/project/hosts\n", ".ssh/key": "PRIVATE", "project/file": ""})
	if err := os.Symlink(home+"/.ssh/key", home+"/project/hosts"); err != nil {
		t.Fatal(err)
	}
	if files, _, _ := FromHost(home, home, nil); !strings.Contains(string(files["known_hosts"]), "PRIVATE") {
		t.Error("a trusted link was not followed")
	}
	if _, _, err := FromHost(home, home, []string{home + "/project"}); err == nil || !strings.Contains(err.Error(), "symlink") {
		t.Errorf("a planted link gave %v", err)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(`Host = a "b c" 'd' # e`)
	f.Fuzz(func(t *testing.T, line string) {
		_, arguments := split(line)
		for _, argument := range arguments {
			if !strings.Contains(line, argument) {
				t.Fatalf("%q has no %q", line, argument)
			}
		}
	})
}
