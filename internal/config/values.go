package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/docker/go-units"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// The parsers of keys that may hold a secret never repeat their input.

func notA(value, wanted string) error {
	return fmt.Errorf("%q is not %s", text.Line(value, 60), wanted)
}

func parseAnyText(e entry) (string, error) {
	if strings.ContainsRune(e.text, 0) {
		return "", errors.New("the value holds a NUL byte")
	}
	return e.text, nil
}

func parseSecret(e entry) (Secret, error) {
	value, err := parseAnyText(e)
	return Secret(value), err
}

// parseText takes one line that is not empty.
func parseText(e entry) (string, error) {
	switch {
	case strings.TrimSpace(e.text) == "":
		return "", errors.New("the value is empty")
	case strings.ContainsFunc(e.text, unicode.IsControl):
		return "", errors.New("the value holds a line break or another control character")
	}
	return e.text, nil
}

func parseWord(e entry) (string, error) {
	if len(strings.Fields(e.text)) != 1 {
		return "", notA(e.text, "one word; give each its own item")
	}
	return parseText(entry{text: strings.TrimSpace(e.text)})
}

func parseName(e entry) (string, error) {
	name := strings.TrimSpace(e.text)
	return name, store.CheckName(name)
}

func parseBool(e entry) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(e.text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, notA(e.text, "true or false")
}

func parseOptionalBool(e entry) (*bool, error) {
	value, err := parseBool(e)
	return &value, err
}

func oneOf[T ~string](choices ...T) func(entry) (T, error) {
	return func(e entry) (T, error) {
		value := T(strings.ToLower(strings.TrimSpace(e.text)))
		if slices.Contains(choices, value) {
			return value, nil
		}
		names := make([]string, len(choices))
		for i, choice := range choices {
			names[i] = string(choice)
		}
		return "", notA(e.text, "one of "+strings.Join(names, ", ")+text.Suggest(string(value), names))
	}
}

// features takes one feature, or several with commas between.
func features(place *[]Feature) field {
	add := many(place, oneOf(AllFeatures()...))
	return field{shape: list, set: func(e entry) error {
		for _, e.text = range strings.Split(e.text, ",") {
			if err := add.set(e); err != nil {
				return err
			}
		}
		return nil
	}}
}

// command takes a program and its arguments as a list, or a line for the shell.
func command(place *[]string) field {
	return field{shape: words, set: func(e entry) error {
		word, err := parseAnyText(e)
		if e.item == 0 && strings.ContainsFunc(word, unicode.IsSpace) {
			*place = []string{"sh", "-c", word, "sh"}
		} else {
			*place = append(*place, word)
		}
		return err
	}}
}

// maxNumber is above every real count, price and number of CPUs.
const maxNumber = 1e9

func parseNumber(value string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err != nil || !(n >= 0 && n <= maxNumber) {
		return 0, strconv.ErrRange
	}
	return n, nil
}

func parseCPUs(e entry) (float64, error) {
	n, err := parseNumber(e.text)
	if err != nil || n < 0.01 {
		return 0, notA(e.text, "a number of CPUs; write one such as 6 or 0.5")
	}
	return n, nil
}

func parseCount(e entry) (int, error) {
	n, err := parseNumber(e.text)
	if err != nil || n < 1 || n != math.Trunc(n) {
		return 0, notA(e.text, "a whole number from 1 to a billion")
	}
	return int(n), nil
}

func parseUSD(e entry) (float64, error) {
	n, err := parseNumber(strings.TrimPrefix(strings.TrimSpace(e.text), "$"))
	if err != nil {
		return 0, notA(e.text, "an amount in USD; write one such as 5 or 0.25")
	}
	return n, nil
}

func parseOptionalUSD(e entry) (*float64, error) {
	value, err := parseUSD(e)
	return &value, err
}

// parseBudgetUSD refuses 0, which a reader could take for "nothing" or "no limit".
func parseBudgetUSD(e entry) (float64, error) {
	n, err := parseUSD(e)
	if err == nil && n == 0 {
		return 0, errors.New("a budget must be above 0; leave it out for no limit")
	}
	return n, err
}

func parseSize(e entry) (Size, error) {
	value := strings.Join(strings.Fields(e.text), " ")
	if number, ok := strings.CutSuffix(value, "%"); ok {
		percent, err := parseNumber(number)
		if err != nil || percent < 0.01 || percent > 100 {
			return Size{}, notA(e.text, "a share of RAM; write one from 1% to 100%")
		}
		return Size{Percent: percent}, nil
	}
	if strings.HasSuffix(strings.ToLower(value), "i") { // 7Gi, as in Kubernetes
		value += "B"
	}
	bytes, err := units.RAMInBytes(value)
	if err != nil || bytes <= 0 || bytes > units.PiB {
		return Size{}, notA(e.text, "a size; write one such as 7G, 512M or 25%")
	}
	if _, err := parseNumber(value); err == nil && bytes < units.MiB {
		return Size{}, fmt.Errorf("%[1]s has no unit; write %[1]sG or %[1]sM", value)
	}
	return Size{Bytes: bytes}, nil
}

// parsePace also takes what a switch takes, such as pace = false.
func parsePace(e entry) (Pace, error) {
	on, err := parseBool(e)
	if err != nil {
		return oneOf(PaceOn, PaceOff)(e)
	}
	return map[bool]Pace{true: PaceOn, false: PaceOff}[on], nil
}

func parseFloor(e entry) (*int64, error) {
	if bytes, err := units.RAMInBytes(strings.TrimSpace(e.text)); err == nil && bytes == 0 {
		return &bytes, nil
	}
	size, err := parseSize(e)
	if err != nil && strings.Contains(err.Error(), "%") || size.Percent > 0 {
		return nil, notA(e.text, "a size; write one such as 2G or 500M, or 0 for no floor")
	}
	return &size.Bytes, err
}

func parseDuration(e entry) (time.Duration, error) { return ParseDuration(e.text) }

func parseOptionalDuration(e entry) (*time.Duration, error) {
	value, err := parseDuration(e)
	return &value, err
}

// ParseDuration is time.ParseDuration with blanks, capitals and days: "30d".
func ParseDuration(written string) (time.Duration, error) {
	const day, maxDays = 24 * time.Hour, 100_000
	value := strings.ToLower(strings.Join(strings.Fields(written), ""))
	if number, ok := strings.CutSuffix(value, "d"); ok {
		if days, err := parseNumber(number); err == nil && days <= maxDays {
			return time.Duration(days * float64(day)), nil
		}
	}
	d, err := time.ParseDuration(value)
	if err == nil && d >= 0 {
		return d, nil
	}
	if _, err := parseNumber(value); err == nil {
		return 0, fmt.Errorf("%[1]s has no unit; write %[1]ss, %[1]sm or %[1]sh", value)
	}
	return 0, notA(written, "a length of time; write one such as 90s, 1h30m or 7d")
}

func parsePort(e entry) (uint16, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(e.text), 10, 16)
	if err != nil || port == 0 {
		return 0, notA(e.text, "a port from 1 to 65535")
	}
	return uint16(port), nil
}

func parsePortPair(e entry) (PortPair, error) {
	outer, inner, paired := strings.Cut(e.text, ":")
	if !paired {
		inner = outer
	}
	host, hostErr := parsePort(entry{text: outer})
	job, jobErr := parsePort(entry{text: inner})
	if cmp.Or(hostErr, jobErr) != nil {
		return PortPair{}, notA(e.text, "PORT or HOST_PORT:JOB_PORT, each from 1 to 65535")
	}
	return PortPair{Host: host, Job: job}, nil
}

func parseURL(e entry) (string, error) {
	value := strings.TrimSpace(e.text)
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("the value is not a URL; write one such as https://git.example.org")
	}
	if u.User != nil {
		return "", errors.New("the URL holds a user or password; keep those in the credential's file")
	}
	return value, nil
}

func parseCow(e entry) (Cow, error) {
	if enabled, err := parseBool(e); err == nil {
		return Cow{Enabled: enabled}, nil
	}
	name, err := parseName(e)
	return Cow{Enabled: true, Name: name}, err
}
