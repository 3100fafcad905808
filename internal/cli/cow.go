package cli

import (
	"fmt"

	"sylph-sbx/internal/changes"
	"sylph-sbx/internal/config"
)

// finishCow says what a job changed in its layer, if it opened one.
func finishCow(layer *changes.Layer, settings *config.Settings) error {
	if !layer.Opened() {
		return nil
	}
	summary, err := layer.Finish()
	switch {
	case err != nil || settings.Quiet:
	case summary.String() == "":
		notice("the job changed nothing in the project")
	default:
		notice(fmt.Sprintf("run %s: %s; see: sylph-sbx diff", layer.Name, summary))
	}
	return err
}
