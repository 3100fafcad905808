// Command sylph-sbx-image is what sylph-sbx runs to pull, import or build an
// image. It is a program of its own because its libraries would slow every run.
package main

import (
	"context"
	"os"

	"sylph-sbx/internal/cli"
	"sylph-sbx/internal/image"
	"sylph-sbx/internal/store"
)

func main() {
	maker := cli.ImageMaker{
		Pull: image.Pull, Import: image.Import,
		Build: func(ctx context.Context, build cli.ImageBuild) (store.Image, error) {
			return image.Build(build).Run(ctx)
		},
	}
	os.Exit(maker.Main(os.Args[1:]))
}
