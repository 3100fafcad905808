package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/toolchain"
)

const (
	defaultPath = "/usr/local/bin:/usr/bin:/bin"
	remarkMark  = "r" // starts the digest of a remark, in the record of what was told
	maxRemarks  = 200
)

func (p *planner) baseEnvironment() error {
	p.path = cmp.Or(p.Host.Getenv("PATH"), defaultPath)
	p.addNeeds(toolchain.Needs{Env: toolchain.BaseVariables(toolchain.Query{Host: p.Host, Proxied: p.isProxied()})})
	p.setenv("HOME", p.home)
	p.setenv("SYLPH_SANDBOX", "1")
	return nil
}

func (p *planner) isProxied() bool { return gateway.Policy{Mode: p.netMode()}.Proxied() }

// tellNews names the variables that stay out, if they are new or changed since the
// project's last run, and makes each remark once. It follows every step that sets one.
func (p *planner) tellNews() error {
	if !p.isUsers() || p.Settings.Quiet { // what is not told must stay news
		return nil
	}
	key := p.project
	if p.Purpose == Session { // its clone is new each time
		key = "sessions"
	}
	file := p.Dirs.ToldFile(key)
	record, _ := p.Host.ReadFile(file)
	before := strings.Fields(string(record))
	now := slices.DeleteFunc(slices.Clone(before), func(digest string) bool { return !strings.HasPrefix(digest, remarkMark) })
	now = now[max(0, len(now)-maxRemarks):]
	isNews := func(mark, what string) bool {
		// Short, so that it tells a change and not what was there.
		digest := fmt.Sprintf("%s%.4x", mark, sha256.Sum256([]byte(key+what)))
		again := slices.Contains(now, digest)
		if !again {
			now = append(now, digest)
		}
		return !again && !slices.Contains(before, digest)
	}
	var names []string
	isShellsOwn := toolchain.IsShellsOwn()
	for _, entry := range p.Host.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if label := p.leftOut(name, value); label != "" && !isShellsOwn(name) && isNews("", entry) {
			names = append(names, label)
		}
	}
	if slices.Sort(names); len(names) > 0 {
		p.notice("variables left out of the job: %s; to pass one, add --env NAME", strings.Join(names, ", "))
	}
	for _, remark := range p.remarks {
		if isNews(remarkMark, remark) {
			p.notice("%s", remark)
		}
	}
	if slices.Sort(now); !slices.Equal(now, before) {
		p.effect(plan.WriteState{Path: file, Data: []byte(strings.Join(now, "\n")), What: "which left-out variables were named"})
	}
	return nil
}

// leftOut names a variable of the host, unless the job gets it or another in its place.
func (p *planner) leftOut(name, value string) string {
	if p.isProxied() && strings.HasSuffix(strings.ToLower(name), "_proxy") {
		return "" // the gateway is the proxy
	}
	gives := func(v config.EnvVar) bool {
		prefix, isPrefix := strings.CutSuffix(v.Name, "*")
		return v.Name == name || isPrefix && strings.HasPrefix(name, prefix)
	}
	for _, v := range slices.Backward(p.Spec.Env) {
		switch {
		case !gives(v):
		case v.Literal && string(v.Value) != value && string(v.Value) == toolchain.Scrub(name, value):
			return "the secret in " + text.Line(name, 0)
		default:
			return ""
		}
	}
	return text.Line(name, 0)
}
