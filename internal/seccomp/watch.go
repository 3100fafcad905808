package seccomp

import (
	"runtime"
	"sort"
)

// Watcher returns a filter to install, with a listener, over a Watched one. It
// passes the listener the calls that are refused, and those of these numbers.
func Watcher(options Options, numbers []uint32) []byte {
	options.Watched = true
	return filterFor(runtime.GOARCH, options, numbers...)
}

// AllowedBy returns the word of --allow that lets a refused call of this architecture pass, if one does.
func AllowedBy(number uint32) string {
	spans := spansAmd64[:]
	if runtime.GOARCH == "arm64" {
		spans = spansArm64[:]
	}
	next := sort.Search(len(spans), func(i int) bool { return spans[i].first > number })
	return map[class]string{tracing: "ptrace", personality: "ptrace", mounting: "userns", cloning: "userns"}[spans[next-1].class]
}
