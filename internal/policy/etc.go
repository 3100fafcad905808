package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/etccopy"
	"sylph-sbx/internal/plan"
	"sylph-sbx/overlay"
)

// etcEntries are what programs need of /etc. The rest, which holds keys that
// root's job could read, stays out.
var etcEntries = []string{
	"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*", "static", "mtab",
	"hosts", "host.conf", "hostname", "resolv.conf", "nsswitch.conf", "gai.conf", "services", "protocols",
	"localtime", "timezone", "os-release", "debian_version", "mime.types", "locale.alias",
	"ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates/extracted",
	"pki/ca-trust/extracted", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "crypto-policies",
	"gitconfig", "profile", "bash.bashrc", "bashrc", "inputrc", "shells", "terminfo", "fonts/fonts.conf",
	"java", "java-*", "maven/m2.conf", "maven/logging", "python3*", "pip.conf", "npmrc",
}

func inEtcCopy(path string) bool {
	return slices.ContainsFunc(etcEntries, func(entry string) bool { return overlay.Within("/etc/"+entry, path) })
}

// etc shows those entries through one bind of a copy, since a bind for each
// would be most of our start-up time.
func (p *planner) etc() error {
	passwd, group := p.accounts()
	dir := filepath.Join(p.Dirs.State, "etc", "current")
	p.effect(plan.CopyEtc{Path: dir, Entries: etcEntries, Files: []etccopy.File{{Name: "passwd", Text: passwd}, {Name: "group", Text: group}}})
	p.mount(overlay.Mount{Kind: overlay.ReadOnly, Source: dir, Dest: "/etc", CopyOf: "/etc", Rule: "a part of the system's"})
	return nil
}

// accounts returns an /etc/passwd and /etc/group that know the job's user, who
// may come from a directory service that the job cannot ask.
func (p *planner) accounts() (passwd, group string) {
	uid, gid := p.insideIDs()
	name := cmp.Or(p.Host.User, p.Host.Getenv("USER"))
	field := func(text, fallback string) string {
		if strings.ContainsAny(text, ":\n") {
			return fallback
		}
		return cmp.Or(text, fallback)
	}
	name = field(name, "user")
	passwd = fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, uid, gid, field(p.home, "/"))
	group = fmt.Sprintf("%s:x:%d:\n", name, gid)
	if name != "root" {
		passwd, group = passwd+"root:x:0:0::/root:/bin/sh\n", group+"root:x:0:\n"
	}
	return passwd + "nobody:x:65534:65534::/:/bin/false\n", group + "nogroup:x:65534:\n"
}
