package cow

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sylph-sbx/tests/harness"
)

// tree returns a checkout of that many files, a hundred to a folder.
func tree(b *testing.B, files int) *harness.Env {
	e := harness.New(b)
	e.Write("file", "one\n")
	e.Sh(fmt.Sprintf("for d in $(seq %d); do mkdir -p src/$d; (cd src/$d; touch $(seq 100)); done", files/100))
	e.Git()
	e.Sh("sync -f .")
	return e
}

// BenchmarkStart interleaves plain and copy-on-write runs, and reports medians.
func BenchmarkStart(b *testing.B) {
	e := tree(b, 100_000)
	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, flag := range []string{"--cow=false", "--cow"} {
			began := time.Now()
			e.Sbx(flag, "--", "true").OK()
			times[flag] = append(times[flag], time.Since(began))
		}
	}
	median := func(flag string) float64 {
		return slices.Sorted(slices.Values(times[flag]))[len(times[flag])/2].Seconds() * 1000
	}
	b.ReportMetric(median("--cow=false"), "plain-ms")
	b.ReportMetric(median("--cow"), "cow-ms")
	b.ReportMetric(median("--cow")-median("--cow=false"), "added-ms")
}

// BenchmarkDiff shows the same eleven changes in a small and in a large tree.
func BenchmarkDiff(b *testing.B) {
	for _, files := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			e := tree(b, files)
			cow(e, "echo two >file; for d in $(seq 10); do echo x >src/$d/1; done").OK()
			for b.Loop() {
				e.Sbx("diff").OK().Prints("+two")
			}
		})
	}
}
