package job

import (
	"cmp"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/plan"
	"sylph-sbx/overlay"
)

// makeScratch makes the folders behind /tmp and /var/tmp. Where that fails they
// are memory, since a job must still be able to clean up a full disk.
func (j *Job) makeScratch(e plan.MakeScratch) {
	dir := j.admission.Folder()
	j.relocate(e.Path, dir)
	var scratch []*string
	for i := range j.spec.Mounts {
		if m := &j.spec.Mounts[i]; overlay.Within(dir, m.Upper) {
			scratch = append(scratch, &m.Upper)
		}
	}
	j.meanwhile(func() func() error {
		onDisk := j.admission.MakeFolder() == nil && suitsScratch(dir)
		failed := slices.DeleteFunc(scratch, func(path *string) bool {
			return onDisk && cmp.Or(os.Mkdir(*path, 0o700), os.Chmod(*path, os.ModeSticky|0o777)) == nil
		})
		return func() (outcome error) {
			for _, path := range failed {
				*path, outcome = "", errOutdated
			}
			return outcome
		}
	})
}

// suitsScratch tells whether a folder has room, runs programs, and has a local disk's sockets and locks.
func suitsScratch(dir string) bool {
	const leastFree = 64 << 20
	remote := []int64{unix.NFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.V9FS_MAGIC}
	var system unix.Statfs_t
	return unix.Statfs(dir, &system) == nil && system.Flags&unix.ST_NOEXEC == 0 && !slices.Contains(remote, system.Type) &&
		int64(system.Bavail)*system.Frsize > leastFree
}
