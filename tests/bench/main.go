// Bench times sylph-sbx against a hand-written bwrap line and against running
// with no sandbox. Started by root, it measures as an unprivileged user.
//
//	go run ./tests/bench [-rounds N] [-compare 'COMMAND LINE']... [MEASUREMENT...]
//
// With no names it takes every measurement; -list shows them.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sylph-sbx/internal/text"
	"sylph-sbx/tests/harness"
)

type measurement struct {
	name, title  string
	rounds       int
	take         func(*bench)
	needsSystemd bool
	needsDebian  bool
	needsGuest   bool // it fills the machine's memory
}

var measurements = []measurement{
	{name: "start", title: "true, in an empty checkout", rounds: 400, take: start},
	{name: "start-go", title: "true, in a Go project with its caches", rounds: 400, take: startInGo},
	{name: "start-cargo", title: "true, in a cargo project with its caches", rounds: 400, take: startInCargo},
	{name: "start-env", title: "true, in a checkout with five .env files", rounds: 400, take: startWithEnvFiles},
	{name: "monorepo", title: "true, among 100,000 files in 200 packages", rounds: 40, take: startInMonorepo},
	{name: "worktrees", title: "true, in a repository with 1,000 worktrees", rounds: 40, take: startWithWorktrees},
	{name: "scope", title: "true, capped by a systemd scope", rounds: 40, take: startInScope, needsSystemd: true},
	{name: "caps-only", title: "true, capped by a scope, with no sandbox", rounds: 40, take: startCapsOnly, needsSystemd: true},
	{name: "noop-go", title: "go build with nothing to do", rounds: 60, take: noopGo},
	{name: "noop-cargo", title: "cargo build with nothing to do", rounds: 60, take: noopCargo},
	{name: "build-go", title: "a full go build on every CPU", rounds: 9, take: fullGo},
	{name: "build-cargo", title: "a full cargo build on every CPU", rounds: 21, take: fullCargo},
	{name: "image-rebuild", title: "image build of 20 steps on Debian", rounds: 9, take: imageRebuild, needsDebian: true},
	{name: "image-disk", title: "a second image on the same base", rounds: 1, take: imageDisk, needsDebian: true},
	{name: "image-start", title: "true, on an image of 1 and of 30 layers", rounds: 400, take: imageStart, needsDebian: true},
	{name: "image-memory", title: "image build of a context of 2 GiB", rounds: 1, take: imageMemory},
	{name: "pipe", title: "1 GiB through standard output into a pipe", rounds: 21, take: pipe},
	{name: "crowd", title: "time per job, with many alive at once", rounds: 15, take: crowd},
	{name: "governor", title: "CPU time beside an idle job", rounds: 1, take: governor},
	{name: "pace-c++", title: "a C++ build at -j16 under a memory cap", rounds: 3, take: paceCxx},
	{name: "pace-cargo", title: "a cargo build at -j16 under a memory cap", rounds: 3, take: paceCargo},
	{name: "pace-go", title: "a Go build at -p 16 under a memory cap", rounds: 3, take: paceGo},
	{name: "hog", title: "a desktop beside a job that does not fit", take: beside(1, 930, 0), needsGuest: true},
	{name: "hogs", title: "a desktop beside four that do not fit together", take: beside(4, 230, 0), needsGuest: true},
	{name: "hog-fits", title: "a desktop beside a job that fits", take: beside(1, 400, 0), needsGuest: true},
	{name: "hog-waits", title: "a job that fits once the desktop has gone", take: beside(1, 930, 30*time.Second), needsGuest: true},
	{name: "memory", title: "resident memory beside an idle job", rounds: 1, take: memory},
}

type options struct {
	rounds  int
	compare []string
}

func main() {
	var opts options
	list := flag.Bool("list", false, "list the measurements")
	flag.IntVar(&opts.rounds, "rounds", 0, "timed runs of each command (default: by measurement)")
	flag.Func("compare", "a further `command line` for the start and scope measurements, split at spaces", func(line string) error {
		if strings.TrimSpace(line) == "" {
			return errors.New("it is empty")
		}
		opts.compare = append(opts.compare, line)
		return nil
	})
	flag.Parse()
	chosen, err := choose(flag.Args())
	switch {
	case err != nil:
	case *list:
		for _, m := range chosen {
			fmt.Printf("%-14s %s\n", m.name, m.title)
		}
	case harness.OnStage():
		err = take(chosen[0], opts)
	default:
		err = dispatch(chosen, os.Args[1:len(os.Args)-flag.NArg()])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(names []string) ([]measurement, error) {
	if len(names) == 0 {
		return measurements, nil
	}
	var chosen []measurement
	for _, name := range names {
		i := slices.IndexFunc(measurements, func(m measurement) bool { return m.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown measurement %q; -list shows them", name)
		}
		chosen = append(chosen, measurements[i])
	}
	return chosen, nil
}

// dispatch runs this program again for each measurement, in its place.
func dispatch(chosen []measurement, flags []string) error {
	stage, err := harness.NewStage()
	if err != nil {
		return err
	}
	defer stage.Close()
	var failures []error
	for _, m := range chosen {
		place := harness.User
		if m.needsSystemd {
			place = harness.WithSystemd()
		} else if m.needsGuest {
			place = harness.Guest
		}
		if m.needsDebian {
			if err := stageDebian(stage); err != nil {
				return err
			}
		}
		fmt.Printf("\n%s: %s (%s)\n", m.name, m.title, place)
		if err := stage.Rerun(place, append(slices.Clip(flags), m.name)...); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", m.name, err))
		}
	}
	return errors.Join(failures...)
}

func take(m measurement, opts options) error {
	if opts.rounds <= 0 {
		opts.rounds = m.rounds
	}
	if !harness.Standalone(func(t testing.TB) { m.take(&bench{harness.New(t), t, opts}) }) {
		return errors.New("the measurement failed")
	}
	return nil
}

// A bench is the world in which one measurement is taken.
type bench struct {
	*harness.Env
	t testing.TB
	options
}

func (b *bench) check(err error) {
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) table(header []string, rows [][]string) {
	b.check(text.Table(os.Stdout, header, rows))
}
