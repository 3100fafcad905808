package cli

import (
	"github.com/spf13/cobra"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

func volumeCommand() *cobra.Command {
	var asJSON bool
	list := onDirs(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the volumes, with size and last use", Args: takes(0, 0),
	}, func(dirs store.Dirs, _ []string) error { return listVolumes(dirs, asJSON) })

	path := onDirs(&cobra.Command{
		Use: "path NAME", Short: "Print a volume's folder on the host", Args: takes(1, 1),
	}, func(dirs store.Dirs, args []string) error {
		path, err := dirs.FindVolume(args[0])
		if err != nil {
			return err
		}
		return printPath(path, asJSON)
	})

	remove := onDirs(&cobra.Command{
		Use: "rm NAME...", Short: "Remove volumes that no job uses, with all that they hold", Args: takes(1, unlimited),
	}, removeEach(store.Dirs.RemoveVolume))

	addJSONVar(list, &asJSON)
	addJSONVar(path, &asJSON)
	return family("volume", "List and remove named volumes", list, path, remove)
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
		used := ago(v.LastUsed)
		if v.InUse {
			used = "in use"
		}
		rows = append(rows, []string{v.Name, text.Bytes(v.Size), used})
	}
	return printTable([]string{"NAME", "SIZE", "LAST USED"}, rows, "no volumes; a job with --volume NAME:DEST makes one")
}
