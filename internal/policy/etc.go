package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/public"
	"sylph-sbx/internal/toolchain"
	"sylph-sbx/overlay"
)

// etc shows /etc through a copy, in which the job's user has a name and the
// machine a made-up id.
func (p *planner) etc() {
	passwd, group := p.accounts()
	id := sha256.Sum256([]byte(p.Dirs.State))
	p.showCopy(public.Copy{
		From: "/etc", Secrets: systemSecrets, Shown: slices.Concat(programTrees, packageStores), Filter: toolchain.SystemFile,
		Own: []public.File{
			{Name: "passwd", Text: passwd}, {Name: "group", Text: group}, {Name: "machine-id", Text: fmt.Sprintf("%x\n", id[:16])},
		},
	})
}

func (p *planner) showCopy(of public.Copy) {
	dir := filepath.Join(p.Dirs.State, "etc", filepath.Base(of.From))
	p.effect(&plan.CopyPublic{Path: dir, Copy: of})
	p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: dir, Dest: of.From, CopyOf: of.From, Rule: "what anyone may read of the system's"})
}

// etcMountPoints adds to the copy what a mount in /etc needs to stand on. Without
// that, each entry beside it would take a bind.
func (p *planner) etcMountPoints() error {
	for _, effect := range p.Effects {
		etc, ok := effect.(*plan.CopyPublic)
		if !ok {
			continue
		}
		for _, m := range p.Spec.Mounts {
			name, below := strings.CutPrefix(destOf(m), etc.From+"/")
			if !below || m.Kind == overlay.Symlink || m.Kind == overlay.Hide || m.Kind == overlay.Protect {
				continue
			}
			_, has := etc.Original(p.Host, destOf(m))
			if dest, _ := p.Host.Resolve(destOf(m)); !has && dest == destOf(m) {
				etc.Own = append(etc.Own, public.File{Name: name, Folder: m.Kind != overlay.File && (m.Source == "" || p.isDir(m.Source) || m.Exempt)})
			}
		}
	}
	return nil
}

// accounts returns the host's /etc/passwd and /etc/group with the job's user in them.
func (p *planner) accounts() (passwd, group string) {
	user, primary := p.ownAccount()
	theirs := func(name string) string {
		content, _ := p.Host.ReadFile("/etc/" + name)
		return string(content)
	}
	return withAccount(user, theirs("passwd"), 2, 3, 5), withAccount(primary, theirs("group"), 2)
}

// ownAccount returns the lines for the job's user and group, who may come from a
// directory service that the job cannot ask.
func (p *planner) ownAccount() (user, group string) {
	uid, gid := p.insideIDs()
	field := func(text, fallback string) string {
		if strings.ContainsAny(text, ":\n") {
			return fallback
		}
		return cmp.Or(text, fallback)
	}
	name := field(cmp.Or(p.Host.User, p.Host.Getenv("USER")), "user")
	return fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, uid, gid, field(p.home, "/")),
		fmt.Sprintf("%s:x:%d:\n", field(p.Host.Group, name), gid)
}

// withAccount puts our line first, unless one of theirs has the same name and those fields.
func withAccount(ours, theirs string, fields ...int) string {
	want := strings.Split(ours, ":")
	for line := range strings.Lines(theirs) {
		got := strings.Split(line, ":")
		if len(got) == len(want) && got[0] == want[0] && !slices.ContainsFunc(fields, func(i int) bool { return got[i] != want[i] }) {
			return theirs
		}
	}
	return ours + theirs
}
