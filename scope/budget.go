package scope

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"

	"sylph-sbx/internal/userbus"
)

const (
	// sliceWeight is the share of CPU and disk that all scopes get together when
	// the desktop, whose units have 100, wants them too.
	sliceWeight = 15
	// sliceNote is the slice's description. systemd does not say who set a limit, so
	// this records what we last set, and the user's own limits beneath that.
	sliceNote = "sylph-sbx jobs (set %d %g %d, own %d %g %d)"
)

// applyBudget asks systemd only if the slice has other caps, which is rare.
func (s *Scope) applyBudget(ctx context.Context) (unapplied []string, err error) {
	slice, budget := s.group.parent(), s.config.Budget
	unweighted := string(slice.file("cpu.weight")) == "100"
	if budget == (Limits{}) || len(slice.unapplied(budget)) == 0 && !slice.hasCapsBeyond(budget) && !unweighted {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, userbus.Timeout)
	defer cancel()
	noted, err := s.manager.GetAllPropertiesContext(ctx, Slice)
	if err != nil {
		return nil, fmt.Errorf("cannot read the limits of %s: %w", Slice, err)
	}
	// systemd's "infinity" is the largest uint64, which is -1 here.
	limit := func(name string) int64 { value, _ := noted[name].(uint64); return max(int64(value), 0) }
	now := Limits{limit("MemoryMax"), float64(limit("CPUQuotaPerSecUSec")) / 1e6, int(limit("TasksMax"))}
	description, _ := noted["Description"].(string)
	want, note := mergeBudget(budget, now, description)

	properties := append(capProperties(want, now), userbus.Property("Description", note))
	if unweighted && limit("CPUWeight") == 0 {
		properties = append(properties, userbus.Property[uint64]("CPUWeight", sliceWeight))
		if limit("IOWeight") == 0 {
			properties = append(properties, userbus.Property[uint64]("IOWeight", sliceWeight))
		}
	}
	if note != description || len(properties) > 1 || len(slice.unapplied(want)) > 0 {
		if want.Memory > 0 {
			properties = append(properties, noSwap)
		}
		if err := s.setProperties(ctx, Slice, properties); err != nil {
			return nil, fmt.Errorf("cannot set the budget on %s: %w", Slice, err)
		}
	}
	// A job with another budget may have set its own meanwhile. That one counts
	// as the later, so only a cap that is absent is a fault.
	return slices.DeleteFunc(slice.unapplied(want), slice.hasCap), nil
}

// mergeBudget returns the limits that the slice is to have, and its next description.
// A limit that is not the one that we set is the user's.
func mergeBudget(budget, now Limits, description string) (want Limits, note string) {
	var set, own Limits
	_, _ = fmt.Sscanf(description, sliceNote, &set.Memory, &set.CPUs, &set.Tasks, &own.Memory, &own.CPUs, &own.Tasks)
	if now.Memory != set.Memory {
		own.Memory = now.Memory
	}
	if math.Abs(now.CPUs-set.CPUs) >= cpuRounding {
		own.CPUs = now.CPUs
	}
	if now.Tasks != set.Tasks {
		own.Tasks = now.Tasks
	}
	want = Limits{tighter(budget.Memory, own.Memory), tighter(budget.CPUs, own.CPUs), tighter(budget.Tasks, own.Tasks)}
	return want, fmt.Sprintf(sliceNote, want.Memory, want.CPUs, want.Tasks, own.Memory, own.CPUs, own.Tasks)
}

// userLimitsSlice tells whether a limit of the slice is below the budget.
func (s *Scope) userLimitsSlice(limit int64) bool {
	return limit <= s.config.Budget.Memory-int64(os.Getpagesize())
}
