package admit

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

func cpusIn(set unix.CPUSet) (cpus []int) {
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// allowedCPUs is empty on a machine with more than a CPUSet holds.
func allowedCPUs() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	return cpusIn(set)
}

// leastUsed picks the CPUs for a job with that cap, among those allowed.
func leastUsed(allowed []int, limit float64, others []entry, slot int) (picked unix.CPUSet) {
	if count := int(math.Ceil(limit)); count > 0 && count < len(allowed) {
		load := make([]float64, allowed[len(allowed)-1]+1)
		for _, other := range others {
			cpus := cpusIn(other.Affinity)
			for _, cpu := range cpus {
				if cpu < len(load) {
					load[cpu] += other.CPUs / float64(len(cpus))
				}
			}
		}
		// Jobs that start at the same moment do not see each other, but have
		// different slots, so each slot begins its search elsewhere.
		first := slot * count % len(allowed)
		allowed = slices.Concat(allowed[first:], allowed[:first])
		slices.SortStableFunc(allowed, func(a, b int) int { return cmp.Compare(load[a], load[b]) })
		allowed = allowed[:count]
	}
	for _, cpu := range allowed {
		picked.Set(cpu)
	}
	return picked
}
