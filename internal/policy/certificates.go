package policy

import (
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

// trustStores name a file or folder of certificates.
var trustStores = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}

// certificates passes each of those on if the job can see what it names. One
// that led nowhere would leave the job with no certificates at all.
func (p *planner) certificates() error {
	for _, name := range trustStores {
		path := p.Host.Getenv(name)
		switch {
		case path == "" || slices.ContainsFunc(p.Spec.Env, func(v config.EnvVar) bool { return v.Name == name }):
		case p.shows(path):
			p.passenv(name)
		case p.isUsers() && !p.hasImage() && p.Host.Exists(path):
			p.notice("%s is left out, since the job cannot see what it names; to pass it, add --ro %s", name, text.ShellPath(path))
		}
	}
	return nil
}
