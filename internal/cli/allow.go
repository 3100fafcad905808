package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

func allowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "allow NAME HOST[:PORT]",
		Short:   "Let a running session reach one more host",
		Example: "  sylph-sbx allow fix-login proxy.golang.org",
	}
	return onSession(cmd, 1, func(m session.Manager, info session.Info, hosts []string) error {
		if len(hosts) == 0 || strings.TrimSpace(hosts[0]) == "" {
			return text.Hint(errors.New("no host to allow"), "sylph-sbx status %s shows those that were refused", info.Name)
		}
		return m.Allow(info.Name, hosts[0])
	})
}
