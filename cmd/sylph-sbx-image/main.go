// Command sylph-sbx-image is what sylph-sbx runs to pull, import or build an
// image. It is a program of its own because its libraries would slow every run.
package main

import (
	"context"
	"os"
	"runtime/debug"

	"sylph-sbx/internal/cli"
	"sylph-sbx/internal/image"
	"sylph-sbx/internal/store"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == image.FetchFlag {
		os.Exit(image.Fetch())
	}
	// A build keeps little, and streams much.
	debug.SetGCPercent(50)
	maker := cli.ImageMaker{
		Pull: image.Pull, Import: image.Import,
		Build: func(ctx context.Context, build cli.ImageBuild) (store.Image, error) {
			return image.Build(build).Run(ctx)
		},
	}
	os.Exit(maker.Main(os.Args[1:]))
}
