package why

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const (
	maxLines = 60
	// manyFiles is the number of one folder's files from which the folder is offered.
	manyFiles = 8
)

// listKeys are the config keys of the flags that may be repeated.
var listKeys = map[string]string{"--ro": "ro", "--rw": "rw", "--allow": "allow", "--allow-host": "allow-hosts", "--host-port": "host-ports"}

// Report returns the findings as text, given the HOST:PORTs that the gateway refused.
func (t *Trace) Report(refused []string) string {
	for _, host := range refused {
		t.add(finding{what: host, verdict: "refused", flag: "--allow-host", value: host})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var out strings.Builder
	if t.unread {
		text.Tell(&out, "--why could not read the paths of some processes; kernel.yama.ptrace_scope must be below 3")
	}
	findings := t.narrowest()
	if len(findings) == 0 {
		text.Tell(&out, "the job asked for nothing that the sandbox kept from it")
		return out.String()
	}
	text.Tell(&out, "the job asked for these, and the sandbox kept them from it:")
	shown := findings[:min(len(findings), maxLines)]
	for _, f := range shown {
		way := "(" + f.because + ")"
		if f.flag != "" {
			way = f.flag + " " + cmp.Or(ifPath(text.ShellPath, f.value), text.Quote(f.value))
		}
		fmt.Fprintf(&out, "  %-9s  %s\n", f.verdict, text.Line(cmp.Or(ifPath(text.Path, f.what), f.what)+"  "+way, 0))
	}
	if more := len(findings) - len(shown); more > 0 {
		fmt.Fprintf(&out, "  and %d more\n", more)
	}
	if lines := configLines(shown); lines != "" {
		text.Tell(&out, "keep what the job should have, and put it in a profile or in .sylph-sbx.toml:")
		out.WriteString(lines)
	}
	return out.String()
}

func ifPath(show func(string) string, value string) string {
	if filepath.IsAbs(value) {
		return show(value)
	}
	return ""
}

// narrowest leaves out the folders that were only on the way, and what a folder's flag covers.
func (t *Trace) narrowest() []finding {
	findings := maps.Clone(t.findings)
	maps.DeleteFunc(findings, func(path string, f finding) bool { return f.glanced && t.passed[path] })
	files := map[finding]int{}
	for _, f := range findings {
		if f.value == f.what && filepath.IsAbs(f.what) {
			files[finding{what: filepath.Dir(f.what), verdict: f.verdict, flag: f.flag}]++
		}
	}
	for folder, count := range files {
		if count < manyFiles || findings[folder.what].flag == "--rw" {
			continue
		}
		if folder = t.withFlag(folder, 0); folder.flag != "" {
			findings[folder.what] = folder
		}
	}
	covered := func(f finding) bool {
		for dir := f.what; f.flag != "" && overlay.Within("/", dir) && dir != "/"; {
			if dir = filepath.Dir(dir); findings[dir].flag == "--rw" || findings[dir].flag == f.flag {
				return true
			}
		}
		return false
	}
	return slices.SortedFunc(slices.Values(slices.DeleteFunc(slices.Collect(maps.Values(findings)), covered)), func(a, b finding) int {
		return cmp.Or(cmp.Compare(b.verdict, a.verdict), cmp.Compare(a.what, b.what))
	})
}

func configLines(findings []finding) string {
	values := map[string][]string{}
	for _, f := range findings {
		value := cmp.Or(ifPath(text.Path, f.value), f.value)
		if f.flag == "" || strconv.Quote(value) != `"`+value+`"` { // TOML's escapes are not Go's
			continue
		}
		if f.flag != "--host-port" {
			value = strconv.Quote(value)
		}
		if !slices.Contains(values[f.flag], value) {
			values[f.flag] = append(values[f.flag], value)
		}
	}
	var out strings.Builder
	for _, flag := range slices.Sorted(maps.Keys(values)) {
		if key, isList := listKeys[flag]; isList {
			fmt.Fprintf(&out, "%s = [%s]\n", key, strings.Join(values[flag], ", "))
		} else {
			fmt.Fprintf(&out, "%s = %s\n", flag[2:], values[flag][0])
		}
	}
	return out.String()
}
