package config

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// TestMergeRules sets a scalar and a list in any choice of layers. The
// strongest one gives the scalar and its origin; the list has all, in order.
func TestMergeRules(t *testing.T) {
	u := newUser(t)
	const extra, project = "extra.toml", "project/" + ProjectFile
	type layer struct{ file, profile, variable string }
	layers := []layer{ // weakest first
		{file: configPath}, {file: extra}, {file: project},
		{file: configPath, profile: "base"}, {file: extra, profile: "base"}, {file: project, profile: "base"},
		{file: configPath, profile: "my-ci"}, {file: extra, profile: "my-ci"}, {file: project, profile: "my-ci"},
		{variable: "SYLPH_CPUS"}, {variable: "SYLPH_MY_CI_CPUS"}, {},
	}
	rapid.Check(t, func(rt *rapid.T) {
		files := map[string][]string{configPath: {
			"extra-config = '~/extra.toml'", "profiles.my-ci.extends = 'base'", "profiles.base.ssh = true",
			"profiles.other = {cpus = 99, locks = ['other']}",
		}}
		args := []string{"--profile", "my-ci"}
		want := Value{Key: "cpus", Value: "all but one", Origin: "default"}
		var wantCPUs float64
		var wantLocks []string
		for i, l := range layers {
			if l.variable != "" {
				t.Setenv(l.variable, "")
			}
			if rapid.IntRange(0, 3).Draw(rt, "silent") > 0 {
				continue
			}
			n := strconv.Itoa(i + 1)
			wantCPUs, want = float64(i+1), Value{Key: "cpus", Value: n, Profile: l.profile}
			switch {
			case l.variable != "":
				t.Setenv(l.variable, n)
				want.Origin = l.variable
				continue
			case l.file == "":
				args, want.Origin = append(args, "--cpus", n, "--lock", n), "--cpus"
			default:
				prefix := ""
				if l.profile != "" {
					prefix = "profiles." + l.profile + "."
				}
				files[l.file] = append(files[l.file], prefix+"locks = ['"+n+"']", prefix+"cpus = "+n)
				want.Origin = fmt.Sprintf("~/%s:%d", l.file, len(files[l.file]))
			}
			wantLocks = append(wantLocks, n)
		}
		u.write(configPath, lines(files[configPath]))
		if path := u.write(extra, lines(files[extra])); len(files[extra]) == 0 {
			u.must(os.Remove(path))
		}
		u.trust(lines(files[project]))

		s := u.load(args...)
		if s.CPUs != wantCPUs || !slices.Equal(s.Locks, wantLocks) || !slices.Contains(s.Values(), want) {
			rt.Fatalf("got cpus %v, locks %v and %v; want %v and %v", s.CPUs, s.Locks, s.Values(), want, wantLocks)
		}
	})
}

func lines(all []string) (text string) {
	for _, line := range all {
		text += line + "\n"
	}
	return text
}

func TestTablesMergeByName(t *testing.T) {
	u := newUser(t)
	u.write(configPath, `extra-config = "~/extra.toml"
agents.a = {command = ["old", "-x"], args = ["1"], base-url = "https://h"}
agents.b.command = "b --yes"`)
	u.write("extra.toml", `agents.a = {command = ["new", "-y"], args = ["2"]}`)
	equal(t, u.load().Agents, map[string]Agent{
		"a": {Command: []string{"new", "-y"}, Args: []string{"1", "2"}, BaseURL: "https://h"},
		"b": {Command: []string{"sh", "-c", "b --yes", "sh"}},
	})
}
