package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
)

// image is a root file system in place of the host's.
type image struct{ root, path string }

// imageOf returns nil for the host's. It leaves a missing image to be reported
// by whoever starts the job.
func imageOf(settings *config.Settings) *image {
	switch {
	case settings.Rootfs != "":
		return &image{settings.Rootfs, store.ImagePath}
	case settings.Image == "":
		return nil
	}
	dirs, err := store.Locate()
	if err != nil {
		return &image{}
	}
	dirs.Data = cmp.Or(settings.DataDir, dirs.Data)
	found, _ := dirs.Image(settings.Image)
	return &image{found.Root, found.Getenv("PATH")}
}

func (i *image) has(program string) bool {
	if i == nil {
		return false
	}
	root, err := os.OpenRoot(i.root)
	if err != nil {
		return false
	}
	defer root.Close()
	dirs := filepath.SplitList(i.path)
	if filepath.IsAbs(program) {
		dirs = []string{"/"}
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := root.Lstat(filepath.Join(".", dir, program))
		return err == nil
	})
}

// place returns where a job finds a path of the host. An image has its own /usr.
func (i *image) place(path string) string {
	if i == nil {
		return path
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && strings.HasPrefix(target, "/usr/") {
		return hostDir + target
	}
	return path
}
