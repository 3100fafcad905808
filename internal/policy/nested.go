package policy

import (
	"fmt"
	"slices"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
)

// netOrder lists the network modes from the loosest to the strictest.
var netOrder = []config.NetMode{config.NetHost, config.NetPublic, config.NetAllowlist, config.NetNone}

func cannotNest(asked string) error {
	return text.Hint(fmt.Errorf("%s cannot take effect inside a sandbox", asked),
		"give that to the outer sylph-sbx, or leave it out")
}

// CheckNested refuses the flags that a running sandbox cannot honour, and returns
// those that have no effect in it.
func CheckNested(flags []config.Flag) (idle []string, err error) {
	for _, flag := range flags {
		switch flag.Nesting() {
		case config.NestRefused:
			return nil, cannotNest("--" + flag.Name)
		case config.NestIdle:
			idle = append(idle, "--"+flag.Name)
		case config.NestHonoured:
		}
	}
	return slices.Compact(idle), nil
}

// CheckNestedSettings refuses caps or a network that are stricter than what holds.
func CheckNestedSettings(held plan.Confinement, asked *config.Settings) error {
	uncapped := held.EnforcedBy == config.EnforceOff
	memory := asked.Memory.Of(host.Memory())
	switch {
	case memory > 0 && (uncapped || memory < held.Limits.Memory):
		return cannotNest("--memory " + text.Bytes(memory))
	case asked.CPUs > 0 && (uncapped || asked.CPUs < held.Limits.CPUs):
		return cannotNest(fmt.Sprint("--cpus ", asked.CPUs))
	case asked.Tasks > 0 && (uncapped || asked.Tasks < held.Limits.Tasks):
		return cannotNest(fmt.Sprint("--tasks ", asked.Tasks))
	case asked.Enforce == config.EnforceSystemd && held.EnforcedBy != config.EnforceSystemd,
		asked.Enforce == config.EnforceWatchdog && uncapped:
		return cannotNest("--enforce " + string(asked.Enforce))
	// With no --allow-host, an allowlist is empty.
	case asked.Net == config.NetAllowlist && held.Net != config.NetNone,
		slices.Index(netOrder, asked.Net) > slices.Index(netOrder, held.Net):
		return cannotNest("--net " + string(asked.Net))
	}
	return nil
}
