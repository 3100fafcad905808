package overlay_test

import (
	"fmt"
	"log"

	"sylph-sbx/overlay"
)

func ExampleCompose() {
	view, err := overlay.Compose([]overlay.Mount{
		{Phase: overlay.Masks, Kind: overlay.Hide, Source: "/usr/share"},
		{Phase: overlay.User, Kind: overlay.ReadOnly, Source: "/usr", Dest: "/mnt"},
		{Phase: overlay.Base, Kind: overlay.ReadOnly, Source: "/usr"},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range view.Mounts() {
		fmt.Println(m.Phase, m.Kind, m.Dest)
	}
	// Output:
	// base read-only /usr
	// masks hidden /usr/share
	// user read-only /mnt
	// user hidden /mnt/share
}
