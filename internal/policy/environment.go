package policy

import (
	"cmp"
	"strings"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// harmless are the host's variables that every job gets.
var harmless = []string{
	"USER", "LOGNAME", "SHELL", "TZ", "LANG", "LANGUAGE", "CI",
	// By name, since LC_* is also a well-known way to carry anything through ssh.
	"LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
	"TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE",
}

// proxies are passed on unless they hold a password.
var proxies = []string{"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}

func (p *planner) baseEnvironment() error {
	p.path = cmp.Or(p.Host.Getenv("PATH"), defaultPath)
	p.passenv(harmless...)
	p.setenv("HOME", p.home)
	p.setenv("SYLPH_SANDBOX", "1")
	for _, name := range proxies {
		if value := p.Host.Getenv(name); value != "" && !strings.Contains(value, "@") {
			p.passenv(name)
		}
	}
	return nil
}
