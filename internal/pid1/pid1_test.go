package pid1

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// withoutRuntime are the functions that work before Go's runtime has started. Of the
// runtime's own, the stack never grows, barriers are off, and a panic ends the sandbox.
var withoutRuntime = regexp.MustCompile(`^(sylph-sbx/internal/(pid1|program)\.|syscall\.RawSyscall6?$|slices\.(Index|Contains)\[|` +
	`runtime\.(memmove|memequal|typedslicecopy|morestack(_noctxt)?|gcWriteBarrier\d|panic\w+|duff(zero|copy))$)`)

// onlyHosted are the calls that are made only beside a runtime.
const onlyHosted = " init.0:syscall.Getenv init.0:syscall.Exec await:syscall.Syscall6 "

func TestTheInitCallsNothingThatNeedsARuntime(t *testing.T) {
	for _, arch := range []string{"amd64", "arm64"} {
		build := exec.Command("go", "build", "-gcflags=-S", ".", "../program")
		build.Env = append(os.Environ(), "GOARCH="+arch, "CGO_ENABLED=0")
		listing, err := build.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, listing)
		}
		caller, calls := "", 0
		for _, line := range regexp.MustCompile(`\t(TEXT|CALL)\t(.*)\(SB\)`).FindAllStringSubmatch(string(listing), -1) {
			if line[1] == "TEXT" {
				caller = strings.TrimPrefix(line[2], "sylph-sbx/internal/pid1.")
			} else if calls++; !withoutRuntime.MatchString(line[2]) && !strings.Contains(onlyHosted, " "+caller+":"+line[2]+" ") {
				t.Errorf("on %s, %s calls %s", arch, caller, line[2])
			}
		}
		if calls == 0 {
			t.Errorf("the listing for %s shows no call", arch)
		}
	}
}
