package govern

import (
	"fmt"

	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

// Disk is a file system that the job can write.
type Disk struct {
	Path        string // a folder on it
	Device      uint64
	InMemory    bool // a tmpfs
	Free, Floor int64
}

// DefaultFloor suits a disk's size, and leaves a job half of what is free as it starts.
func DefaultFloor(size, free int64) int64 { return min(size/20, 2<<30, free/2) }

// Near tells whether it is time to watch who writes there.
func (d Disk) Near() bool { return d.Free < d.Floor+512<<20 }

// disks ends a job that takes a disk below its floor.
type disks struct {
	last     []Disk
	writes   *scope.Writes
	accounts []account // one for each disk
	falling  bool
}

// account is what a job has done to a disk.
type account struct {
	taken int64 // below the floor
	// The last few MiB that the disk lost, and that the job wrote meanwhile.
	lost, written int64
	agreed        int // at how many looks in a row those two were about equal
}

func (d disks) decide(now Reading) (disks, []Action) {
	next := disks{last: now.Disks, writes: now.Writes, accounts: make([]account, len(now.Disks))}
	if len(d.last) != len(now.Disks) {
		return next, nil
	}
	copy(next.accounts, d.accounts)
	if now.Writes == nil { // nothing has changed
		next.writes = d.writes
	}
	for i, disk := range now.Disks {
		a, fell := &next.accounts[i], d.last[i].Free-disk.Free
		next.falling = next.falling || fell > 0 && disk.Near()
		if fell > 0 {
			fell = min(a.ownPart(disk, fell, d.writes, now.Writes), disk.Floor-disk.Free)
		}
		if disk.Free >= disk.Floor {
			a.taken = 0
			continue
		}
		// A little is allowed, such as the log of a job that cleans up.
		if a.taken = max(a.taken+fell, 0); a.taken > min(disk.Floor/8, 1<<20) {
			why := fmt.Sprintf("it took the disk of %s below %s free", text.Path(disk.Path), text.Bytes(disk.Floor))
			return next, []Action{{Verb: Kill, PID: scope.Init, Cause: scope.Disk, Why: why}}
		}
	}
	return next, nil
}

// ownPart estimates how much of a fall in free space was the job's doing.
func (a *account) ownPart(disk Disk, fell int64, before, now *scope.Writes) int64 {
	if before == nil || now == nil {
		return 0
	}
	var here, elsewhere int64
	for file, size := range now.Open {
		was, known := before.Open[file]
		if known && file.Device == disk.Device {
			here += size - was
		} else if known {
			elsewhere += size - was
		}
	}
	// Files that come and go between two looks show only in the totals, which name no disk.
	unplaced := now.Stored - before.Stored - elsewhere
	if disk.InMemory { // its total counts pipes too, so it needs a second witness
		unplaced = now.Passed - before.Passed - elsewhere
		if !a.tallies(fell, unplaced) && !hasOpen(before, disk) && !hasOpen(now, disk) {
			unplaced = 0
		}
	}
	if unplaced > 0 && unplaced >= fell/2 {
		return fell
	}
	return min(max(here, 0), fell)
}

// tallies notes one look, and tells whether the disk keeps losing about as much as the
// job writes. It compares sums, since the two figures are not read at the same instant.
func (a *account) tallies(lost, written int64) bool {
	for max(a.lost, a.written) > 8<<20 {
		a.lost, a.written = a.lost/2, a.written/2
	}
	a.lost, a.written = a.lost+lost, max(a.written+written, 0)
	if a.agreed++; max(a.lost-a.written, a.written-a.lost) > a.lost/4 {
		a.agreed = 0
	}
	// Fewer looks could agree by chance, unless one is large and close.
	return a.agreed >= 4 || lost >= 4<<20 && max(lost-written, written-lost) <= lost/16
}

func hasOpen(writes *scope.Writes, disk Disk) bool {
	for file := range writes.Open {
		if file.Device == disk.Device {
			return true
		}
	}
	return false
}
