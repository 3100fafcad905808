package admit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/scope"
)

// CPUs returns the CPUs that were least used when the job was admitted: as
// many as its cap, rounded up, or all that this process may use.
func (t *Ticket) CPUs() unix.CPUSet {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.header.Affinity
}

// update changes the job's record, unless it has ended.
func (t *Ticket) update(change func()) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	header, details := t.header, t.details.enforcedBy
	change()
	if t.details.enforcedBy != details {
		return t.table.writeDetails(t.slot, t.details)
	}
	if t.header != header {
		return t.table.writeHeader(t.slot, t.header)
	}
	return nil
}

// Enforced notes what holds the job's caps.
func (t *Ticket) Enforced(by string) error { return t.update(func() { t.details.enforcedBy = by }) }

// Record keeps the job's use fresh: to the second, and its memory, which other jobs go by, to the MiB.
func (t *Ticket) Record(now scope.Sample) {
	_ = t.update(func() { // stale figures are no reason to end a job
		h := &t.header
		if elapsed := time.Since(t.recorded); elapsed >= time.Second || t.recorded.IsZero() {
			h.UsedCPUs = float64(now.CPU-h.UsedTime) / float64(elapsed)
			h.UsedMemory, h.UsedTasks, h.UsedTime, t.recorded = now.Firm, int64(now.Tasks), now.CPU, time.Now()
		} else if now.Firm>>20 != h.UsedMemory>>20 {
			h.UsedMemory = now.Firm
		}
	})
}

// SetPaused shows in the list whether the job is paused.
func (t *Ticket) SetPaused(is bool) { _ = t.update(func() { t.header.setFlag(paused, is) }) }

// SetIdle has the queue count only what the job uses, and not its cap.
func (t *Ticket) SetIdle(is bool) { _ = t.update(func() { t.header.setFlag(idle, is) }) }

// Others returns the memory that all other jobs use, and that of the largest.
func (t *Ticket) Others() (sum, largest int64) {
	others, _ := t.table.live() // then the job goes by its own cap and the machine
	for _, other := range others {
		sum, largest = sum+other.UsedMemory, max(largest, other.UsedMemory)
	}
	return sum, largest
}

// Resize books new caps, unless the budget cannot give them, and then calls apply.
func (t *Ticket) Resize(limits scope.Limits, apply func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	err := t.table.alone(ctx, func() error {
		others, err := t.table.live()
		if err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		h := &t.header
		if free := h.Budget - booked(others); h.Budget > 0 && limits.Memory > max(h.Memory, free) {
			return fmt.Errorf("the budget cannot give it %s: that is %s for all jobs, and the caps of others take %s",
				text.Bytes(limits.Memory), text.Bytes(h.Budget), text.Bytes(h.Budget-free))
		}
		if limits.CPUs != h.CPUs {
			h.Affinity = leastUsed(allowedCPUs(), limits.CPUs, others, t.slot)
		}
		h.Memory, h.CPUs, h.Tasks = limits.Memory, limits.CPUs, int64(limits.Tasks)
		return t.table.writeHeader(t.slot, *h)
	})
	if err != nil {
		return err
	}
	return apply()
}

// booked is the part of the budget that running jobs take.
func booked(jobs []entry) (sum int64) {
	for _, job := range jobs {
		if job.State == running && job.Flags&idle != 0 {
			sum += job.UsedMemory
		} else if job.State == running {
			sum += job.Memory
		}
	}
	return sum
}

const folderName = "%d-%d" // the slot and the PID

func folderPath(folders string, slot int, pid int64) string {
	return filepath.Join(folders, fmt.Sprintf(folderName, slot, pid))
}

// Folder is the place of the job's own folder.
func (t *Ticket) Folder() string { return folderPath(t.folders, t.slot, t.header.PID) }

// MakeFolder makes that folder, which goes at Close, and removes those of killed jobs.
func (t *Ticket) MakeFolder() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.folder != "" || t.closed {
		return nil
	}
	entries, _ := os.ReadDir(t.folders)
	for _, found := range entries {
		var slot, pid int
		if n, _ := fmt.Sscanf(found.Name(), folderName, &slot, &pid); n != 2 || slot < 0 || slices.Contains(t.taken, slot) {
			continue
		}
		// While we hold its slot, no job can make a folder of that name.
		if free, _ := t.table.tryLock(2*slot + 1); free {
			_ = store.RemoveTree(filepath.Join(t.folders, found.Name())) // the next job tries again
			if slot != t.slot {
				_ = t.table.unlock(2*slot + 1)
			}
		}
	}
	folder := t.Folder()
	if entries == nil {
		_ = os.MkdirAll(t.folders, 0o700)
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	t.folder = folder
	return nil
}
