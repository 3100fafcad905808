// Package harness runs tests against the built binaries, with real bwrap.
//
// A package opts in with
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
// and the name of each test (or benchmark) then says where it runs:
//
//	TestRoot...     as root (through sudo if need be), with no user manager
//	TestSystemd...  unprivileged, with a user manager: the host's, else the guest's
//	TestGuest...    always in the guest, which may be changed at will through sudo
//	any other       unprivileged, with no user manager
//
// Main starts the test binary once for each place that has tests to run, so a
// package boots one guest at most. Nothing is ever skipped.
//
// Two variables move all of that:
//
//	SBX_TEST_BWRAP  old, or the path of a bwrap: tests run with that one, unless they ask for another kind
//	GUEST_ARCH      arm64: tests are cross-compiled, and every place is in a guest of that kind
package harness

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Program makes the test binary act as main when it is started under the given
// name. Call it in TestMain before Main, and see Env.Install.
func Program(name string, main func()) {
	if filepath.Base(os.Args[0]) == name {
		main()
		os.Exit(0)
	}
}

// Main builds the binaries, runs the package's tests, each in its place, and
// exits. Each prepare function runs first, as the user who started the tests
// and with that user's environment, and may put files in the stage folder,
// which every test can read, also in the guest: see Staged.
func Main(m *testing.M, prepare ...func(stage string) error) {
	flag.Parse()
	if os.Getenv(stageVariable) != "" || flagValue("test.list") != "" {
		os.Exit(m.Run())
	}
	if err := runAll(prepare); err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runAll(prepare []func(string) error) error {
	all, chosen, err := listTests()
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		fmt.Println("testing: warning: no tests to run")
		return nil
	}
	stage, err := NewStage()
	if err != nil {
		return err
	}
	defer stage.Close()
	if err := stage.addPackage(); err != nil {
		return err
	}
	for _, step := range prepare {
		if err := step(stage.Dir); err != nil {
			return err
		}
	}
	var failures []error
	for _, place := range []Place{User, Root, Manager, Guest} {
		isHere := func(test string) bool { return placeOf(test) == place }
		if !slices.ContainsFunc(chosen, isHere) {
			continue
		}
		if err := stage.Rerun(place, testFlags(slices.DeleteFunc(slices.Clone(all), isHere))...); err != nil {
			failures = append(failures, fmt.Errorf("the tests %s: %w", place, err))
		}
	}
	return errors.Join(failures...)
}

func placeOf(test string) Place {
	name := strings.TrimPrefix(strings.TrimPrefix(test, "Test"), "Benchmark")
	switch {
	case strings.HasPrefix(name, "Root"):
		return Root
	case strings.HasPrefix(name, "Systemd"):
		return WithSystemd()
	case strings.HasPrefix(name, "Guest"):
		return Guest
	}
	return User
}

// listTests returns every test of the package, and those that the flags choose.
func listTests() (all, chosen []string, err error) {
	list, err := exec.Command(os.Args[0], "-test.list=.").Output()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list the tests: %w", err)
	}
	all = regexp.MustCompile(`(?m)^(Test|Benchmark|Fuzz|Example)\w*$`).FindAllString(string(list), -1)
	for _, test := range all {
		pattern := flagValue("test.run")
		if strings.HasPrefix(test, "Benchmark") {
			if pattern = flagValue("test.bench"); pattern == "" {
				continue
			}
		}
		if skip := flagValue("test.skip"); skip != "" && !strings.Contains(skip, "/") {
			if skipped, _ := regexp.MatchString(skip, test); skipped {
				continue
			}
		}
		// Subtests have no names yet, so a pattern with levels may match anywhere.
		topLevel := regexp.MustCompile(`/[^|]*`).ReplaceAllString(pattern, "")
		if matches, err := regexp.MatchString(topLevel, test); matches || err != nil {
			chosen = append(chosen, test)
		}
	}
	return all, chosen, nil
}

// testFlags returns this run's flags, with the tests of other places left out.
func testFlags(elsewhere []string) []string {
	// These name files that only the starting user can write. Without its log
	// go test caches no result, which is right: it cannot see the binaries change.
	private := []string{"test.testlogfile", "test.gocoverdir", "test.coverprofile"}
	var flags []string
	flag.Visit(func(f *flag.Flag) {
		if !slices.Contains(private, f.Name) {
			flags = append(flags, "-"+f.Name+"="+f.Value.String())
		}
	})
	skip := "^(" + strings.Join(elsewhere, "|") + ")$"
	if own := flagValue("test.skip"); own != "" {
		skip += "|" + own
	}
	return append(flags, "-test.skip="+skip)
}

func flagValue(name string) string { return flag.Lookup(name).Value.String() }
