package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/session"
	"sylph-sbx/internal/work"
)

func prCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pr NAME [DIR]",
		Short: "Push a session's work, and open a pull request",
		Long: `Hands a session's work off as the branch sylph/NAME, pushes that, opens a pull
request with your gh or glab, and prints its address. All of it runs in your
checkout: that at DIR, else the one that the session came from, else this one.
For the paginator of that name, type: sylph-sbx -- pr`,
	}
	to, asJSON := addDestination(cmd), addJSON(cmd)
	return onSession(cmd, 1, func(m session.Manager, info session.Info, rest []string) error {
		cwd, err := filepath.Abs(append(rest, ".")[0])
		if err != nil {
			return err
		}
		if len(rest) > 0 {
			to.Dir = cwd
		}
		pr, err := m.OpenPullRequest(cmd.Context(), info.Name, *to, cwd, os.Stdin, os.Stderr)
		if err != nil {
			return err
		}
		tellLeft(info, pr.Left)
		if *asJSON {
			return printJSON(pr)
		}
		_, err = fmt.Println(pr.URL)
		return err
	})
}

func addDestination(cmd *cobra.Command) *work.Destination {
	to := new(work.Destination)
	cmd.Flags().StringVar(&to.Repo, "repo", "", "of several clones, take /workspace/`NAME`")
	addStep(cmd, &to.Step, "take the work as of step `N`")
	return to
}

// tellLeft says where a branch is not just the session's work.
func tellLeft(info session.Info, left []string) {
	if len(info.Clones) == 1 && info.Clones[0].Here && info.Clones[0].Base != info.Clones[0].Start {
		notice("the branch also holds what you had not committed when " + info.Name + " started")
	}
	if len(left) > 0 {
		notice("still only in the session's clone: " + strings.Join(left, ", "))
	}
}
