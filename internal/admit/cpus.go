package admit

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"
)

const maxCPUs = 1024

type cpuSet [maxCPUs / 64]uint64

func (s *cpuSet) add(cpu int) { s[cpu/64] |= 1 << (cpu % 64) }

func (s *cpuSet) list() []int {
	var cpus []int
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			cpus = append(cpus, 64*i+bits.TrailingZeros64(word))
		}
	}
	return cpus
}

// allowedCPUs is empty on a machine with more than maxCPUs.
func allowedCPUs() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	var cpus []int
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// leastUsed picks the CPUs for a job with that cap, among those allowed.
func leastUsed(allowed []int, limit float64, others []entry, slot int) (picked cpuSet) {
	if count := int(math.Ceil(limit)); count > 0 && count < len(allowed) {
		load := make([]float64, allowed[len(allowed)-1]+1)
		for _, other := range others {
			cpus := other.Affinity.list()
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
		picked.add(cpu)
	}
	return picked
}
