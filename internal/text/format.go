package text

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Bytes formats a size in powers of 1024: "512 B", "1.5 KiB", "7 GiB".
func Bytes(n int64) string {
	size, units := float64(n), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for size >= 1023.5 {
		size, units = size/1024, units[1:]
	}
	decimals := 1
	if size >= 100 {
		decimals = 0
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', decimals, 64), ".0") + " " + units[0]
}

// Duration formats d with at most two units: "250ms", "1.5s", "3m12s", "2h", "3d4h".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return twoUnits(d/time.Minute, "m", d%time.Minute/time.Second, "s")
	case d < 2*day:
		return twoUnits(d/time.Hour, "h", d%time.Hour/time.Minute, "m")
	}
	return twoUnits(d/day, "d", d%day/time.Hour, "h")
}

func twoUnits(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d%s", large, largeUnit)
	}
	return fmt.Sprintf("%d%s%d%s", large, largeUnit, small, smallUnit)
}

// Path shortens the home folder to ~, and quotes a path that a terminal would
// not show as it is.
func Path(p string) string {
	home := filepath.Clean(os.Getenv("HOME"))
	if rest, ok := strings.CutPrefix(p, home); ok && filepath.IsAbs(home) && home != "/" && (rest == "" || rest[0] == '/') {
		p = "~" + rest
	}
	if !utf8.ValidString(p) || strings.ContainsFunc(p, isControl) {
		return strconv.Quote(p)
	}
	return p
}

// Quote joins argv so that a POSIX shell reads the same words back. Control
// characters stay inside their quotes: pass the result through Line to show it.
func Quote(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		isAssignment := i == 0 && strings.Contains(word, "=")
		if word == "" || isAssignment || strings.ContainsFunc(word, isSpecialToShell) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}

// ShellPath is Path for a command that the user may paste into a shell.
func ShellPath(p string) string {
	home := filepath.Clean(os.Getenv("HOME"))
	if rest, ok := strings.CutPrefix(p, home+"/"); ok && filepath.IsAbs(home) {
		return "~/" + Line(Quote(rest), 0)
	}
	return Line(Quote(p), 0)
}

func isSpecialToShell(r rune) bool {
	return !isAlphanumeric(r) && !strings.ContainsRune("%+,-./:=@_", r)
}

// Some joins the first items of a list, each as show gives it, and counts the rest.
func Some(items []string, most int, show func(string) string, separator string) string {
	var shown []string
	for _, item := range items[:min(len(items), most)] {
		shown = append(shown, Line(show(item), 0))
	}
	if more := len(items) - most; more > 0 {
		shown = append(shown, fmt.Sprint(more, " more"))
	}
	return strings.Join(shown, separator)
}
