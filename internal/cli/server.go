package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/rpc"
	"sylph-sbx/internal/text"
)

type serverFlags struct {
	request                  config.Request
	listen, token, tokenFile string
}

func serverCommand() *cobra.Command {
	var flags serverFlags
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Answer JSON-RPC 2.0 about sessions, on stdio or HTTP",
		Long: `Answers JSON-RPC 2.0: a message a line on stdio, or POST /rpc with --listen.
The method "schema" describes the others. HTTP needs a token, from a flag or
from SYLPH_SERVER_TOKEN.`,
		Example: `  echo '{"jsonrpc":"2.0","id":1,"method":"inbox"}' | sylph-sbx server
  sylph-sbx server --listen 127.0.0.1:8765 --token-file ~/.sylph-server-token`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.serve(cmd) },
	}
	config.AddFileFlags(cmd.Flags(), &flags.request)
	cmd.Flags().StringVar(&flags.listen, "listen", "", "serve HTTP at this loopback `HOST:PORT`")
	cmd.Flags().StringVar(&flags.token, "token", "", "the bearer `TOKEN`; other users can read it in ps")
	cmd.Flags().StringVar(&flags.tokenFile, "token-file", "", "read the bearer token from `FILE`")
	eitherFlag(cmd, "token", "token-file")
	return cmd
}

func (f *serverFlags) serve(cmd *cobra.Command) error {
	sessions, err := openSessions()
	if err != nil {
		return err
	}
	server := rpc.NewServer(version, sessions, func() (*config.Settings, error) {
		request := f.request
		settings, _, err := loadSettings(&request)
		return settings, err
	})
	if !cmd.Flags().Changed("listen") {
		if f.token != "" || f.tokenFile != "" {
			return errors.New("a token is for HTTP; add --listen 127.0.0.1:PORT")
		}
		return server.ServeStream(cmd.Context(), os.Stdin, os.Stdout)
	}
	token, err := f.bearerToken()
	if err != nil {
		return err
	}
	listener, err := rpc.Listen(f.listen)
	if err != nil {
		return err
	}
	notice(fmt.Sprintf("listening on http://%s%s", listener.Addr(), rpc.Path))
	return server.Serve(listener, token)
}

func (f *serverFlags) bearerToken() (config.Secret, error) {
	if f.tokenFile != "" {
		return gateway.Key{File: f.tokenFile}.Read()
	}
	token := strings.TrimSpace(cmp.Or(f.token, os.Getenv("SYLPH_SERVER_TOKEN"), os.Getenv("BERTH_SERVER_TOKEN")))
	if token == "" {
		return "", text.Hint(errors.New("--listen needs a token, since every local user can reach the port"),
			"give one with --token-file FILE, SYLPH_SERVER_TOKEN or --token")
	}
	return config.Secret(token), nil
}
