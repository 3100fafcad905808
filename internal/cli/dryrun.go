package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
	"sylph-sbx/sandbox"
)

// printPlan is --dry-run. It names variables, and never shows a value. Paths
// are not cut to fit, since a reader checks them.
func printPlan(planned *plan.Plan, settings *config.Settings) error {
	for _, note := range planned.Notes {
		observer(settings).Note(note)
	}
	spec := &planned.Spec
	view, err := planned.View()
	if err != nil {
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(name, value string) {
		if value != "" {
			fmt.Fprintf(out, "%s\t%s\n", name, text.Line(value, 0))
		}
	}
	row("command", text.Quote(spec.Argv...))
	row("folder", text.Path(spec.Dir))
	row("profile", spec.Profile)
	row("memory", text.Bytes(spec.Limits.Memory)+", no swap")
	row("pace", map[bool]string{true: "on", false: "off"}[spec.Pace])
	row("min-free", cmp.Or(map[int64]string{0: "by each disk's size", plan.NoFloor: "off"}[spec.MinFree], text.Bytes(spec.MinFree)))
	row("cpus", fmt.Sprint(spec.Limits.CPUs))
	row("tasks", fmt.Sprint(spec.Limits.Tasks))
	if spec.Timeout > 0 {
		row("timeout", text.Duration(spec.Timeout))
	}
	row("enforce", string(spec.Enforce))
	budget := text.Bytes(spec.Budget.Memory)
	if spec.Budget.CPUs > 0 {
		budget += fmt.Sprintf(" and %g CPUs", spec.Budget.CPUs)
	}
	row("budget", budget+" for all jobs")
	row("locks", strings.Join(slices.Concat(spec.Locks, spec.ShareLocks), " "))
	for _, feature := range slices.Compact(slices.Sorted(slices.Values(settings.Allow))) {
		row("allow", string(feature))
	}
	row("net", strings.Join(append([]string{string(spec.Network.Mode)}, spec.Network.Hosts...), " "))
	row("credentials", strings.Join(settings.UseCredentials, " "))
	row("ssh agent", text.Path(spec.Network.SSHAgent))
	for _, pair := range spec.Network.Publish {
		row("publish", fmt.Sprintf("the job's port %d at the host's %d", pair.Job, pair.Host))
	}
	for _, port := range spec.Network.HostPorts {
		row("host port", fmt.Sprint(port))
	}
	for _, pipe := range spec.Pipes {
		row("descriptor", fmt.Sprint(pipe.Number, ", ", pipe.Way))
	}
	for _, effect := range planned.Effects {
		row("first", effect.String())
	}
	for line := range slices.Chunk(variableNames(spec.Env), 4) {
		row("env", strings.Join(line, " "))
	}
	fmt.Fprintln(out, "\nPHASE\tKIND\tMOUNT")
	for _, m := range view.Mounts() {
		fmt.Fprintf(out, "%s\t%s\t%s (%s)\n", m.Phase, m.Kind, describeMount(m), text.Line(m.Rule, 0))
	}
	if !spec.CapsOnly && (spec.Enforce == config.EnforceAuto || spec.Enforce == config.EnforceSystemd) {
		fmt.Fprintf(out, "scope\t%s\t%s (the job's own cgroup, if a scope holds the caps)\n", overlay.ReadOnly, sandbox.CgroupDir)
	}
	return out.Flush()
}

func variableNames(env []config.EnvVar) []string {
	var names []string
	for _, v := range env {
		if _, set := os.LookupEnv(v.Name); set || v.Literal || strings.HasSuffix(v.Name, "*") {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func describeMount(m overlay.Mount) string {
	dest := text.Path(m.Dest)
	switch {
	case m.Kind == overlay.Tmpfs && m.Upper != "":
		return dest + ", kept on disk in " + text.Path(m.Upper)
	case m.Kind == overlay.Tmpfs:
		return dest + ", " + text.Bytes(m.Size)
	case m.Kind == overlay.Symlink:
		return dest + " -> " + text.Path(m.Source)
	case m.Source != "" && m.Source != m.Dest && m.CopyOf == "":
		return dest + " from " + text.Path(m.Source)
	}
	return dest
}
