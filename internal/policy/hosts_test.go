package policy

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
	"sylph-sbx/tests/assert"
)

// madeUp is a host whose root is a folder of this one.
type madeUp string

// newHost makes one from words: PATH is a public file, PATH/ a folder, PATH! a
// file that only its group may read, and PATH>TARGET a link.
func newHost(t *testing.T, layout string) madeUp {
	root := t.TempDir()
	for word := range strings.FieldsSeq(layout) {
		name, target, isLink := strings.Cut(word, ">")
		name, closed := strings.CutSuffix(name, "!")
		path, mode := root+name, map[bool]fs.FileMode{false: 0o644, true: 0o640}[closed]
		assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			assert.NoError(t, os.Symlink(target, path))
		} else if !strings.HasSuffix(name, "/") {
			assert.NoError(t, os.WriteFile(path, []byte("x\n"), mode))
		}
	}
	return madeUp(root)
}

// unfollowed serves overlay.Resolve, which gives it no path with a link on the way.
type unfollowed struct{ madeUp }

func (h unfollowed) Readlink(path string) (string, error) {
	return os.Readlink(string(h.madeUp) + path)
}

func (h madeUp) follow(path string) string {
	resolved, _ := overlay.Host{Files: unfollowed{h}}.Resolve(path)
	return string(h) + resolved
}

func (h madeUp) at(path string) string {
	return filepath.Join(h.follow(filepath.Dir(path)), filepath.Base(path))
}

func (h madeUp) Lstat(path string) (fs.FileInfo, error)     { return os.Lstat(h.at(path)) }
func (h madeUp) Readlink(path string) (string, error)       { return os.Readlink(h.at(path)) }
func (h madeUp) Stat(path string) (fs.FileInfo, error)      { return os.Stat(h.follow(path)) }
func (h madeUp) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(h.follow(path)) }
func (h madeUp) ReadFile(path string) ([]byte, error)       { return os.ReadFile(h.follow(path)) }
func (h madeUp) Usable(path string) bool                    { return host.Exists(h.follow(path)) }
func (madeUp) HasACL(string) bool                           { return false }
func (madeUp) CanLayer(host.Bwrap, string, string) bool     { return true }

func (madeUp) Bwrap(host.Bwrap, ...string) (host.Bwrap, error) {
	return host.Bwrap{Path: "/usr/bin/bwrap"}, nil
}

const (
	everyHost = `/usr/bin/sylph-sbx /etc/passwd /etc/shadow! /sys/devices/system/cpu/online /sys/firmware/key /tmp/ /var/log/messages
		/home/ann/app/main.c /home/ann/.ssh/id /home/ann/notes /run/docker.sock `
	mergedUsr = "/bin>usr/bin /lib>usr/lib /usr/bin/sh /usr/lib/libc.so "
)

var hosts = []struct {
	name, layout, path string
	uid                int
	shown, hidden      string
}{
	{
		name: "Debian", uid: 1000,
		layout: mergedUsr + `/etc/alternatives/cc>/usr/bin/sh /etc/php/8/cli/php.ini /etc/ssl/private/site.key /etc/sudoers!
			/etc/resolv.conf>../run/systemd/resolve/stub /run/systemd/resolve/stub /var/lib/dpkg/status /var/lib/app/token!
			/opt/google/chrome/chrome /usr/bin/chrome>/opt/google/chrome/chrome /var/cache/fontconfig/a`,
		shown: `/bin/sh /lib/libc.so /etc/alternatives/cc /etc/php/8/cli/php.ini /etc/resolv.conf /var/lib/dpkg/status /usr/bin/chrome
			/var/cache/fontconfig/a`,
		hidden: "/etc/ssl/private/site.key /etc/sudoers /var/lib/app/token /run/systemd/resolve/stub",
	},
	{
		name: "Fedora", uid: 1000,
		layout: mergedUsr + `/lib64>usr/lib /etc/pki/ca-trust/extracted/java/cacerts /etc/pki/tls/private/key
			/etc/pki/java/cacerts>/etc/pki/ca-trust/extracted/java/cacerts /usr/lib/jvm/cacerts>/etc/pki/java/cacerts
			/var/lib/rpm>../../usr/lib/sysimage/rpm /usr/lib/sysimage/rpm/db /opt>var/opt /var/opt/sdk/tool /var/opt/sdk/licence!`,
		shown:  "/lib64/libc.so /usr/lib/jvm/cacerts /var/lib/rpm/db /opt/sdk/tool",
		hidden: "/etc/pki/tls/private/key /opt/sdk/licence /var/opt/sdk/licence",
	},
	{
		name: "Arch", uid: 1000,
		layout: mergedUsr + `/sbin>usr/bin /etc/ssl/cert.pem>../ca-certificates/extracted/bundle /etc/ca-certificates/extracted/bundle
			/etc/makepkg.conf /var/lib/pacman/local/glibc/desc /etc/wireguard/wg0.conf /opt/`,
		shown:  "/sbin/sh /etc/ssl/cert.pem /etc/makepkg.conf /var/lib/pacman/local/glibc/desc",
		hidden: "/etc/wireguard/wg0.conf",
	},
	{
		name: "NixOS", uid: 1000, path: "/run/current-system/sw/bin:/home/ann/.nix-profile/bin",
		layout: `/nix/store/system/sw/bin/cc /nix/store/profile/bin/rg /nix/store/etc/hosts /bin/sh>/nix/store/system/sw/bin/cc
			/run/current-system>/nix/store/system /home/ann/.nix-profile>/nix/store/profile /etc/static>/nix/store/etc
			/etc/hosts>/etc/static/hosts /etc/key>/run/secrets/key /run/secrets/key! /nix/var/nix/daemon-socket/socket`,
		shown:  "/bin/sh /run/current-system/sw/bin/cc /home/ann/.nix-profile/bin/rg /etc/hosts",
		hidden: "/etc/key /nix/var/nix/daemon-socket/socket",
	},
	{
		name: "a container", uid: 0,
		layout: "/bin/busybox /bin/sh>/bin/busybox /lib/ld-musl.so /etc/hosts /etc/token! /var/lib/app/token! /proc/sys/kernel/",
		shown:  "/bin/sh /lib/ld-musl.so /etc/hosts",
		hidden: "/etc/token /var/lib/app/token",
	},
}

func request(machine madeUp, uid int, path string) Request {
	return Request{
		Host: &host.Facts{
			Machine: machine, Environ: []string{"HOME=/home/ann", "PATH=" + path}, UID: uid, GID: uid,
			Memory: 16 << 30, CPUs: 8, Self: "/usr/bin/sylph-sbx",
		},
		Dirs: store.Dirs{State: "/home/ann/state", Data: "/home/ann/state"}, Dir: "/home/ann/app", Argv: []string{"true"},
	}
}

func TestWhatEachHostShows(t *testing.T) {
	for _, h := range hosts {
		for _, mode := range []config.Mode{config.Whitelist, config.Blacklist} {
			t.Run(h.name+"/"+string(mode), func(t *testing.T) {
				asked := request(newHost(t, everyHost+h.layout), h.uid, h.path)
				asked.Settings = &config.Settings{Mode: mode}
				view := assert.Must(assert.Must(Resolve(asked)).View())
				for path := range strings.FieldsSeq(h.shown + " /home/ann/app/main.c /sys/devices/system/cpu/online") {
					assert.Equal(t, "it shows "+path, view.Shows(path), true)
				}
				for path := range strings.FieldsSeq(h.hidden + " /etc/shadow /home/ann/.ssh/id /run/docker.sock") {
					// Blacklist mode leaves a user what their groups may read outside /etc.
					own := mode == config.Blacklist && h.uid != 0 && strings.Contains(h.layout, filepath.Base(path)+"!") &&
						!overlay.Within("/etc", path)
					assert.Equal(t, "it shows "+path, view.Shows(path), own)
				}
				for _, path := range []string{"/home/ann/notes", "/var/log/messages"} {
					assert.Equal(t, "it shows "+path, view.Shows(path), mode == config.Blacklist)
				}
				assert.Equal(t, "the project", view.At("/home/ann/app/main.c").Kind, overlay.Writable)
				assert.Equal(t, "/usr", view.At("/usr/bin").Kind, overlay.ReadOnly)
			})
		}
	}
}

func TestEachPurposeTakesItsPartOfTheSettings(t *testing.T) {
	settings := &config.Settings{
		Tasks: 64, Locks: []string{"gpu"}, Mode: config.Blacklist, Binds: []config.Bind{{Source: "/home/ann/notes"}},
	}
	own := []overlay.Mount{{Phase: overlay.Work, Kind: overlay.Writable, Source: "/home/ann/state/clone", Dest: "/clone"}}
	for _, c := range []struct {
		purpose      Purpose
		net          config.NetMode
		locks        int
		queue, notes bool
	}{
		{Command, config.NetHost, 1, false, true},
		{Session, config.NetPublic, 1, true, true},
		{Helper, config.NetNone, 0, false, false},
		{Trial, config.NetNone, 0, false, false},
	} {
		asked := request(newHost(t, everyHost+mergedUsr), 1000, "")
		if asked.Purpose, asked.Settings = c.purpose, settings; c.purpose != Command {
			asked.Dir, asked.Own = "", own
		}
		planned := assert.Must(Resolve(asked))
		assert.Equal(t, "tasks", planned.Spec.Limits.Tasks, 64)
		assert.Equal(t, "net", planned.Spec.Network.Mode, c.net)
		assert.Equal(t, "locks", len(planned.Spec.Locks), c.locks)
		assert.Equal(t, "queue", planned.Spec.Queue, c.queue)
		assert.Equal(t, "it shows the notes", assert.Must(planned.View()).Shows("/home/ann/notes"), c.notes)
	}
}

func TestManyClosedFilesHideTheirPackage(t *testing.T) {
	layout := everyHost + mergedUsr + "/opt/few/open /opt/few/key! /opt/many/open"
	for i := range maxClosed {
		layout += " /opt/many/" + strings.Repeat("k", i+1) + "!"
	}
	planned := assert.Must(Resolve(request(newHost(t, layout), 1000, "")))
	for path, want := range map[string]bool{"/opt/few/open": true, "/opt/few/key": false, "/opt/many/open": false, "/opt/many/k": false} {
		assert.Equal(t, "it shows "+path, assert.Must(planned.View()).Shows(path), want)
	}
	assert.Equal(t, "the budget of a job with no config", planned.Spec.Budget, plan.Spec{}.Budget)
}

// The property test of dry runs shows that planning wrote nothing for some
// settings. This shows that it has no call to write with.
func TestPlanningWritesNothing(t *testing.T) {
	allowed := []string{"DevNull", "ModeSymlink", "Root", "OpenRoot", "File", "SameFile", "Expand"}
	for _, name := range assert.Must(filepath.Glob("*.go")) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		// untrusted opens for reading alone.
		source := strings.ReplaceAll(string(assert.Must(os.ReadFile(name))), "untrusted.Head(os.OpenFile", "f(_")
		ast.Inspect(assert.Must(parser.ParseFile(token.NewFileSet(), name, source, 0)), func(node ast.Node) bool {
			if use, ok := node.(*ast.SelectorExpr); ok && fmt.Sprint(use.X) == "os" && !slices.Contains(allowed, use.Sel.Name) {
				t.Errorf("%s uses os.%s: read through p.Host, and write through an effect", name, use.Sel.Name)
			}
			return true
		})
	}
}
