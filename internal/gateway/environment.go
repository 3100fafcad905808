package gateway

import (
	"net/netip"
	"slices"
	"strings"
)

// AddressEnv names the variable that holds the gateway's HOST:PORT inside.
const AddressEnv = "SYLPH_GATEWAY"

// ownLoopback is reached without the proxy, so that a job can talk to itself.
const ownLoopback = "localhost,127.0.0.1,::1"

// Env returns the job's variables, as NAME=VALUE. They take the place of those
// that it has. noProxy is the NO_PROXY that it would have otherwise.
func (g *Gateway) Env(noProxy string) []string {
	var env []string
	bothCases := func(name, value string) { env = append(env, name+"="+value, strings.ToLower(name)+"="+value) }
	if g.policy.Proxied() {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
			bothCases(name, g.url())
		}
		env = append(env, AddressEnv+"="+g.address, "NODE_USE_ENV_PROXY=1")
		noProxy = "" // the gateway applies the host's
	}
	if g.address != "" && noProxy != "*" {
		bothCases("NO_PROXY", strings.TrimPrefix(noProxy+","+ownLoopback, ","))
	}
	for _, c := range g.policy.Credentials {
		granted := g.credentials[c.Name]
		env = append(env, c.variable("URL")+"="+g.url()+granted.localPath(), c.variable("TOKEN")+"="+granted.placeholder)
	}
	if g.policy.ghHosts() != nil {
		env = append(env, "GH_CONFIG_DIR="+GHConfigDir)
	}
	if g.policy.SSHAgent != "" {
		env = append(env, "SSH_AUTH_SOCK="+agentSocket)
	}
	return env
}

// GitConfig calls set with each of the job's git settings. noProxy is its NO_PROXY.
func (g *Gateway) GitConfig(noProxy string, set func(key, value string)) {
	if g.policy.Proxied() {
		set("http.proxy", g.url()) // the user's own would win over the variables
	}
	for _, c := range g.policy.Credentials {
		granted := g.credentials[c.Name]
		path, header := strings.TrimSuffix(granted.base.EscapedPath(), ".git"), gitHeader+": "+granted.placeholder
		// Git matches by plain prefix: only a path may go without its slash, for it may name a repository.
		if path == "" {
			path = "/"
		}
		remote := granted.base.Scheme + "://" + granted.base.Host + path
		set("url."+g.url()+granted.mount()+path+".insteadOf", remote)
		set("http."+g.url()+granted.mount()+".extraHeader", header)
		// gh learns the forge from `git remote -v`, so a push's URL keeps the name.
		if named := "http://" + g.namedAddress(granted); takesProxy(granted.at.host, noProxy) {
			set("url."+named+path+".pushInsteadOf", remote)
			set("http."+named+".proxy", g.url())
			set("http."+named+".extraHeader", header)
		}
	}
}

// ModelURL returns the base URL at which the job finds its Model.
func (g *Gateway) ModelURL() string { return g.url() }

// ModelURLMark stands for ModelURL in a job's command and variables, which are
// planned before the port is known.
const ModelURLMark = "http://model.sylph-sbx.invalid"

// FillModelURL returns a copy of words with ModelURL for each ModelURLMark.
func (g *Gateway) FillModelURL(words []string) []string {
	filled := make([]string, len(words))
	for i, word := range words {
		filled[i] = strings.ReplaceAll(word, ModelURLMark, g.ModelURL())
	}
	return filled
}

func (g *Gateway) url() string { return "http://" + g.address }

// takesProxy reports whether git and LFS are sure to ask a proxy for that host.
func takesProxy(host, noProxy string) bool {
	_, err := netip.ParseAddr(host)
	return err != nil && !slices.ContainsFunc(strings.Fields(strings.ToLower(strings.ReplaceAll(noProxy+",localhost", ",", " "))), func(entry string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(entry, "*."), ":")
		return strings.HasSuffix(host, name) && (name != "" || entry == "*")
	})
}
