package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/host"
	"sylph-sbx/internal/shim"
	"sylph-sbx/internal/text"
)

// shimsWereOnPath is what Main found before it took them off.
var shimsWereOnPath bool

func shimsCommand() *cobra.Command {
	var asJSON bool
	add := &cobra.Command{
		Use: "add CMD...", Short: "Make these commands run under sylph-sbx", Args: takes(1, unlimited), PreRunE: onHostOnly,
		Example: `  sylph-sbx config shims add cargo make
  export PATH="$(sylph-sbx config shims path):$PATH"`,
		RunE: func(_ *cobra.Command, names []string) error { return addShims(names) },
	}
	remove := &cobra.Command{
		Use: "rm CMD...", Short: "Let these commands run as before", Args: takes(1, unlimited), PreRunE: onHostOnly,
		RunE: func(_ *cobra.Command, names []string) error { return forEach(names, shim.Remove) },
	}
	list := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the commands that have a shim", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			names, err := shim.List()
			if err == nil && asJSON {
				return printJSON(names)
			}
			for _, name := range names {
				fmt.Fprintln(stdout, text.Line(name, 0))
			}
			return err
		},
	}
	path := &cobra.Command{
		Use: "path", Short: "Print the folder to put first on PATH", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			dir, err := shim.Dir()
			if err != nil {
				return err
			}
			return printPath(dir, asJSON)
		},
	}
	addJSONVar(list, &asJSON)
	addJSONVar(path, &asJSON)
	return family("shims", "Run chosen commands under sylph-sbx with no prefix", add, remove, list, path)
}

func addShims(names []string) error {
	dir, noDir := os.Getwd()
	self, noSelf := host.LastingPath(dir)
	if err := cmp.Or(noDir, noSelf); err != nil {
		return err
	}
	err := forEach(names, func(name string) error {
		err := shim.Add(name, self)
		if _, missing := exec.LookPath(name); err == nil && missing != nil {
			notice(text.Line(name, 0) + " is not on PATH now, so its shim has nothing to run")
		}
		return err
	})
	if err == nil && !shimsWereOnPath {
		notice(`hint: shims act once their folder is first on PATH. In ~/.profile: export PATH="$(sylph-sbx config shims path):$PATH"`)
	}
	return err
}
