package harness

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
)

// Standalone lets a program that is no test use an Env. It runs work, then the
// clean-up, and reports whether nothing failed. Failures go to standard error.
func Standalone(work func(t testing.TB)) (ok bool) {
	t := &standalone{}
	t.run(func() { work(t) })
	for _, cleanup := range slices.Backward(t.cleanups) {
		t.run(cleanup)
	}
	return !t.failed
}

// standalone has the methods of testing.TB that this package calls.
type standalone struct {
	testing.TB
	cleanups []func()
	failed   bool
}

// run gives step a goroutine for Fatal to end.
func (t *standalone) run(step func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		step()
	}()
	<-done
}

func (t *standalone) Helper()                           {}
func (t *standalone) Cleanup(cleanup func())            { t.cleanups = append(t.cleanups, cleanup) }
func (t *standalone) Fatalf(format string, args ...any) { t.Fatal(fmt.Sprintf(format, args...)) }

func (t *standalone) Fatal(args ...any) {
	fmt.Fprintln(os.Stderr, args...)
	t.failed = true
	runtime.Goexit()
}
