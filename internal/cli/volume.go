package cli

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

func init() { register("volume", volumeCommand) }

func volumeCommand() *cobra.Command {
	var asJSON bool
	list := onDirs(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the volumes, with size and last use", Args: cobra.NoArgs,
	}, func(dirs store.Dirs, _ []string) error { return listVolumes(dirs, asJSON) })

	path := onDirs(&cobra.Command{
		Use: "path NAME", Short: "Print a volume's folder on the host", Args: cobra.ExactArgs(1),
	}, func(dirs store.Dirs, args []string) error {
		path, err := dirs.FindVolume(args[0])
		if err != nil {
			return err
		}
		return printPath(path, asJSON)
	})

	remove := onDirs(&cobra.Command{
		Use: "rm NAME...", Short: "Remove volumes that no job uses, with all that they hold", Args: cobra.MinimumNArgs(1),
	}, removeVolumes)

	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	path.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return family("volume", "List and remove named volumes", list, path, remove)
}

// onDirs makes cmd work on the folders that the config chooses.
func onDirs(cmd *cobra.Command, run func(store.Dirs, []string) error) *cobra.Command {
	var request config.Request
	config.AddFileFlags(cmd.Flags(), &request)
	cmd.PreRunE = onHostOnly
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		_, dirs, err := loadSettings(&request)
		if err != nil {
			return err
		}
		return run(dirs, args)
	}
	return cmd
}

func listVolumes(dirs store.Dirs, asJSON bool) error {
	volumes, err := dirs.Volumes()
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(volumes)
	}
	var rows [][]string
	for _, v := range volumes {
		used := text.Duration(max(time.Since(v.LastUsed).Truncate(time.Second), time.Second)) + " ago"
		if v.InUse {
			used = "in use"
		}
		rows = append(rows, []string{v.Name, text.Bytes(v.Size), used})
	}
	return text.Table(os.Stdout, []string{"NAME", "SIZE", "LAST USED"}, rows)
}

func removeVolumes(dirs store.Dirs, names []string) error {
	var status error
	for _, name := range names {
		if err := dirs.RemoveVolume(name); err != nil {
			complain(err)
			status = exitStatus(job.ExitRefused)
		}
	}
	return status
}
