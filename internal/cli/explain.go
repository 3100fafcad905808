package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/text"
)

func explainCommand() *cobra.Command {
	var request config.Request
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain PATH [-- COMMAND...]",
		Short: "Say whether a job sees a path, may write it, and by which rule",
		Long: `Says whether a job started here sees a path of the host, whether it may write
it, and by which rule. It takes the flags of a run. Name the command too if the
answer depends on its toolchain.`,
		Example: "  sylph-sbx explain ~/.ssh\n  sylph-sbx explain --rw . .git/hooks",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); len(args) != 1 && dash != 1 {
				return errors.New("explain takes one path")
			}
			return nil
		},
		PreRunE: onHostOnly,
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := planCommand(&request, args[1:], true)
			if err != nil {
				return err
			}
			view, err := c.plan.View()
			if err != nil {
				return err
			}
			path := args[0]
			if !filepath.IsAbs(path) {
				path = request.Dir + "/" + path
			}
			verdicts, err := policy.Explain(&c.plan.Spec, view, path)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(verdicts)
			}
			for _, verdict := range verdicts {
				printVerdict(verdict)
			}
			return nil
		},
	}
	config.AddRunFlags(cmd.Flags(), &request)
	addJSONVar(cmd, &asJSON)
	return cmd
}

func printVerdict(v policy.Verdict) {
	place := ""
	if v.Dest != "" && v.Dest != v.Path {
		place = " at " + text.Path(v.Dest)
	}
	fmt.Fprintf(stdout, "%s is %s%s: %s\n", text.Path(v.Path), v.Access, place, text.Line(v.Rule, 0))
}
