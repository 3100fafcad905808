package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A rival is one of the things that a measurement compares.
type rival struct {
	name string
	run  func() time.Duration
}

// command returns a rival that runs argv, which must succeed, with no shell and
// no pipes.
func (b *bench) command(name string, argv ...string) rival {
	return rival{name, func() time.Duration {
		cmd := b.Command(argv[0], argv[1:]...)
		began := time.Now()
		err := cmd.Run()
		took := time.Since(began)
		if err != nil {
			b.t.Fatalf("%s: %v; once more, with its output:\n%s", name, err, b.Run(argv[0], argv[1:]...))
		}
		return took
	}}
}

// race times the rivals and prints each against the first. They take turns in a
// new order every round, so that neither the machine's drift nor the work that
// one leaves to the kernel falls on any of them alone.
func (b *bench) race(rivals ...rival) {
	warmUp := 1 + b.rounds/20
	times := make([][]time.Duration, len(rivals))
	for round := range warmUp + b.rounds {
		for _, i := range rand.Perm(len(rivals)) {
			if took := rivals[i].run(); round >= warmUp {
				times[i] = append(times[i], took)
			}
		}
	}
	var rows [][]string
	base := quantile(times[0], 0.5)
	for i, rival := range rivals {
		median := quantile(times[i], 0.5)
		rows = append(rows, []string{
			rival.name,
			fmt.Sprintf("%.2f", median),
			fmt.Sprintf("%.2f-%.2f", quantile(times[i], 0.25), quantile(times[i], 0.75)),
			fmt.Sprintf("%+.2f", median-base),
			fmt.Sprintf("%.3f", median/base),
		})
	}
	b.table([]string{fmt.Sprintf("%d ROUNDS", b.rounds), "MEDIAN MS", "MIDDLE HALF", "OVER", "RATIO"}, rows)
}

// quantile is in milliseconds.
func quantile(times []time.Duration, q float64) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return sorted[int(q*float64(len(sorted)-1)+0.5)].Seconds() * 1000
}
