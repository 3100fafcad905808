package policy

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/untrusted"
)

// These programs report a refused system call in words that point elsewhere. For any other, there is --why.
var (
	tracers = []string{"gdb", "rust-gdb", "lldb", "rust-lldb", "strace", "ltrace", "rr", "dlv", "py-spy", "proot"}
	nesters = []string{"bwrap", "unshare", "podman", "buildah", "chroot"}
)

// dynamicNames is how far into a program the names that it links to end.
const dynamicNames = 256 << 10

// hintAtSyscalls names the flag after a failure of a command that needs a refused call.
func (p *planner) hintAtSyscalls(outcome plan.Outcome) (notes []plan.Note) {
	if !outcome.Failed {
		return nil
	}
	words := strings.Fields(strings.Join(p.Argv, " "))
	names := func(programs []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(programs, filepath.Base(word)) })
	}
	if !p.Spec.Syscalls.Ptrace && (names(tracers) || slices.ContainsFunc(words[:min(len(words), 32)], p.checksForLeaks)) {
		notes = append(notes, plan.Hintf("debuggers and LeakSanitizer need --allow ptrace"))
	}
	if !p.Spec.Syscalls.Userns && names(nesters) {
		notes = append(notes, plan.Hintf("namespaces and mounts need --allow userns"))
	}
	return notes
}

// checksForLeaks reports whether a word names a program with LeakSanitizer, which traces its own threads.
func (p *planner) checksForLeaks(word string) bool {
	if !filepath.IsAbs(word) {
		word = filepath.Join(p.Dir, word)
	}
	head, _ := untrusted.Head(os.OpenFile, strings.TrimRight(word, ";"), dynamicNames)
	return bytes.HasPrefix(head, []byte("\x7fELF")) && (bytes.Contains(head, []byte("__asan_init")) || bytes.Contains(head, []byte("__lsan_init")))
}
