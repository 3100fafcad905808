package cli

import (
	"errors"
	"net"
	"os"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/gateway"
)

// connectCommand is ssh's ProxyCommand inside a sandbox.
func connectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "--connect HOST PORT",
		Short: "Join stdin and stdout to a host, through the gateway",
		Args:  takes(2, 2),
		// The host may be any word, also one of cobra's own.
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(_ *cobra.Command, args []string) error {
			address := os.Getenv(gateway.AddressEnv)
			if address == "" {
				return errors.New("--connect works only inside a job with --net public or --net allowlist")
			}
			return gateway.Connect(address, net.JoinHostPort(args[0], args[1]), os.Stdin, os.Stdout)
		},
	}
}
