// Transparent runs everyday commands and real test suites outside and inside the
// sandbox, as an unprivileged user, and compares them. It fails on a difference
// that expected.txt does not explain.
//
//	go run ./tests/transparent [-allow FEATURES] [ECOSYSTEM|PACKAGE...]
//
// By default it takes every ecosystem of tests/everyday, those parts of Go's standard
// library that lean on the system and dial nothing, and this project's unit tests.
package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sylph-sbx/tests/everyday"
	"sylph-sbx/tests/harness"
)

var standard = []string{"os", "os/exec", "os/signal", "syscall", "io/fs", "path/filepath", "time"}

//go:embed expected.txt
var expected string

var allow = flag.String("allow", "", "the sandbox's --allow `features`, to see which differences they remove")

var conda = flag.String("conda", ".tools/everyday", "the `folder` of the tools that scripts/deps takes from conda-forge")

func main() {
	log.SetFlags(0)
	flag.Parse()
	if harness.OnStage() {
		if !harness.Standalone(func(t testing.TB) { compareAll(t, flag.Args()) }) {
			os.Exit(1)
		}
	} else if err := stageAndRun(flag.Args()); err != nil {
		log.Fatal("transparent: ", err)
	}
}

// stageAndRun compiles each suite once, so that both sides run the same program.
func stageAndRun(patterns []string) error {
	if len(patterns) == 0 {
		patterns = slices.Concat(everyday.Names(), standard, []string{"./..."})
	}
	tools, _ := filepath.Abs(*conda) // without a current folder, go list fails below
	args := []string{"-allow=" + *allow, "-conda=" + tools}
	var packages []string
	for _, pattern := range patterns {
		if slices.Contains(everyday.Names(), pattern) {
			args = append(args, pattern)
		} else {
			packages = append(packages, pattern)
		}
	}
	suites, err := findSuites(packages)
	if err != nil {
		return err
	}
	stage, err := harness.NewStage()
	if err != nil {
		return err
	}
	defer stage.Close()
	for _, s := range suites {
		compile := exec.Command("go", "test", "-c", "-o", stage.Dir+"/"+binary(s.ImportPath), s.ImportPath)
		if output, err := compile.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot compile %s: %w\n%s", s.ImportPath, err, output)
		}
		args = append(args, s.ImportPath+"="+s.Dir)
	}
	return stage.Rerun(harness.User, args...)
}

type suite struct {
	ImportPath, Dir           string
	TestImports, XTestImports []string
}

// findSuites leaves out the tests that need the harness: they start sandboxes themselves.
func findSuites(patterns []string) (suites []suite, err error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	list, err := exec.Command("go", append([]string{"list", "-json"}, patterns...)...).Output()
	for decoder := json.NewDecoder(strings.NewReader(string(list))); err == nil && decoder.More(); {
		var s suite
		err = decoder.Decode(&s)
		if imports := slices.Concat(s.TestImports, s.XTestImports); len(imports) > 0 && !slices.Contains(imports, "sylph-sbx/tests/harness") {
			suites = append(suites, s)
		}
	}
	return suites, err
}

func binary(pkg string) string { return "suites/" + strings.ReplaceAll(pkg, "/", "_") + ".test" }

// compareAll takes the names of ecosystems, and then each suite as PACKAGE=DIR.
func compareAll(t testing.TB, args []string) {
	total, differing := 0, 0
	for ; len(args) > 0 && !strings.Contains(args[0], "="); args = args[1:] {
		commands, differences := everyday.Compare(t, args[0], *conda)
		fmt.Printf("%s: %d of %d commands are the same\n%s", args[0], commands-len(differences), commands, strings.Join(differences, ""))
		total, differing = total+commands, differing+len(differences)
	}
	fmt.Printf("%d of %d commands are the same\n", total-differing, total)
	compareSuites(t, args)
	if differing > 0 {
		t.Fatalf("%d commands differ", differing)
	}
}

func compareSuites(t testing.TB, suites []string) {
	e := harness.New(t)
	e.Run("go", "env", "-w", "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOPROXY="+harness.GoProxy()).OK()
	e.Write("go.mod", "module sample\n") // so that the Go preset applies
	if *allow != "" {
		e.Config("allow = [%q]\n", *allow)
	}
	total, unexplained := 0, 0
	for _, s := range suites {
		pkg, dir, _ := strings.Cut(s, "=")
		argv := []string{harness.Staged(binary(pkg)), "-test.v", "-test.timeout=5m"}
		native := e.Command(argv[0], argv[1:]...)
		native.Dir = dir
		outside := e.Start(native).Wait()
		// The default sandbox, but that it shows the suite and has the same CPUs.
		inside := e.Sbx(append([]string{"--ro", argv[0], "--ro", harness.Repo(""), "--chdir", dir,
			"--cpus", strconv.Itoa(runtime.NumCPU()), "--"}, argv...)...)
		before := verdicts(outside)
		if len(before) == 0 {
			t.Fatalf("%s ran no test\n%s", pkg, outside)
		}
		total += len(before)
		fmt.Printf("%s: %d tests; status %d outside, %d inside\n", pkg, len(before), outside.Code, inside.Code)
		unexplained += report(pkg, outside, inside)
	}
	fmt.Printf("%d tests\n", total)
	if unexplained > 0 {
		t.Fatalf("%d differences are not in expected.txt", unexplained)
	}
}

var verdictLine = regexp.MustCompile(`(?m)^ *--- (PASS|FAIL|SKIP): (\S+) \(`)

func verdicts(result harness.Result) map[string]string {
	found := map[string]string{}
	for _, match := range verdictLine.FindAllStringSubmatch(result.Stdout, -1) {
		found[match[2]] = match[1]
	}
	return found
}

// report prints each difference, with its reason or else the test's own words.
func report(pkg string, outside, inside harness.Result) (unexplained int) {
	before, after := verdicts(outside), verdicts(inside)
	for _, test := range slices.Sorted(maps.Keys(before)) {
		if before[test] == after[test] {
			continue
		}
		why := reason(pkg, test)
		if why == "" {
			unexplained++
			why = fmt.Sprintf("UNEXPLAINED\noutside: %.600s\ninside: %.600s", words(outside, test), words(inside, test))
		}
		fmt.Printf("  %s: %s, inside %s: %s\n", test, before[test], cmp.Or(after[test], "not run"), why)
	}
	return unexplained
}

func words(result harness.Result, test string) string {
	_, said, _ := strings.Cut(result.Stdout, "=== RUN   "+test+"\n")
	said, _, _ = strings.Cut(said, "\n=== RUN")
	return said
}

func reason(pkg, test string) string {
	for line := range strings.Lines(expected) {
		fields := strings.Fields(line)
		if len(fields) > 2 && fields[0] == pkg && (fields[1] == "*" || strings.HasPrefix(test+"/", fields[1]+"/")) {
			return strings.Join(fields[2:], " ")
		}
	}
	return ""
}
