package job

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/govern"
	"sylph-sbx/internal/plan"
	"sylph-sbx/overlay"
)

// disks are the host's file systems that a job can write.
type disks struct {
	folders []*os.File // one on each
	last    []govern.Disk
	watched bool
}

func (j *Job) openDisks() (d disks) {
	if j.spec.MinFree == plan.NoFloor {
		return d
	}
	if view, dir := j.config.View, j.spec.Dir; view.At(dir).Kind == overlay.Writable { // first, so that it names its disk
		d.add(view.At(dir).Source, view.At(dir).Dest, j.spec.MinFree)
	}
	for _, m := range j.config.View.Mounts() {
		switch {
		case m.Kind == overlay.Writable:
			d.add(m.Source, m.Dest, j.spec.MinFree)
		case m.Upper != "":
			d.add(m.Upper, m.Dest, j.spec.MinFree)
		}
	}
	for _, fd := range []string{"1", "2"} {
		link := "/proc/self/fd/" + fd
		if info, err := os.Stat(link); j.config.Foreground && err == nil && info.Mode().IsRegular() {
			name, _ := os.Readlink(link)
			d.add(link, name, j.spec.MinFree)
		}
	}
	return d
}

func (d *disks) add(path, name string, floor int64) {
	folder, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return // it has gone, and cannot fill
	}
	var file unix.Stat_t
	var system unix.Statfs_t
	if unix.Fstat(int(folder.Fd()), &file) != nil || unix.Fstatfs(int(folder.Fd()), &system) != nil || system.Blocks == 0 ||
		slices.ContainsFunc(d.last, func(known govern.Disk) bool { return known.Device == file.Dev }) {
		folder.Close()
		return
	}
	free := int64(system.Bavail) * system.Frsize
	if floor == 0 {
		floor = govern.DefaultFloor(int64(system.Blocks)*system.Frsize, free)
	}
	d.folders = append(d.folders, folder)
	d.last = append(d.last, govern.Disk{Path: name, Device: file.Dev, InMemory: system.Type == unix.TMPFS_MAGIC, Free: free, Floor: floor})
}

// read also tells whether it is worth finding out where the job writes.
func (d *disks) read() (now []govern.Disk, watch bool) {
	now = slices.Clone(d.last)
	for i, folder := range d.folders {
		var system unix.Statfs_t
		if unix.Fstatfs(int(folder.Fd()), &system) == nil {
			now[i].Free = int64(system.Bavail) * system.Frsize
		}
		watch = watch || now[i].Near() && (now[i].Free != d.last[i].Free || !d.watched)
	}
	d.last, d.watched = now, d.watched || watch
	return now, watch
}

func (d *disks) close() {
	for _, folder := range d.folders {
		folder.Close()
	}
}
