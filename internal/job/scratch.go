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
	j.whileLoading = append(j.whileLoading, func() (outcome error) {
		onDisk := j.admission.MakeFolder() == nil && suitsScratch(dir)
		for i := range j.spec.Mounts {
			m := &j.spec.Mounts[i]
			if overlay.Within(dir, m.Upper) && (!onDisk || cmp.Or(os.Mkdir(m.Upper, 0o700), os.Chmod(m.Upper, os.ModeSticky|0o777)) != nil) {
				m.Upper, outcome = "", errOutdated
			}
		}
		return outcome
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
