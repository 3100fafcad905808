package main

import (
	_ "embed"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

//go:embed reference-bwrap
var referenceScript string

// reference makes the project a checkout, and returns the yardstick's line for it.
func (b *bench) reference(command ...string) []string {
	b.Git()
	return append(strings.Fields(b.Sh(referenceScript)), command...)
}

// raceTrue races the usual starters of true, then more, then the user's own.
func (b *bench) raceTrue(more ...rival) {
	rivals := []rival{
		b.command("reference-bwrap", b.reference("true")...),
		b.command("sylph-sbx", "sylph-sbx", "--", "true"),
	}
	b.race(slices.Concat(rivals, more, b.compared())...)
}

func (b *bench) compared() (rivals []rival) {
	for _, line := range b.compare {
		rivals = append(rivals, b.command(line, strings.Fields(line)...))
	}
	return rivals
}

func start(b *bench) {
	more := []rival{
		b.command("sylph-sbx --net none", "sylph-sbx", "--net", "none", "--", "true"),
		b.command("sylph-sbx --net public", "sylph-sbx", "--net", "public", "--", "true"),
	}
	if _, err := exec.LookPath("firejail"); err == nil {
		more = append(more, b.command("firejail", "firejail", "--quiet", "true"))
	} else {
		fmt.Println("firejail is not installed, so it is left out")
	}
	b.raceTrue(more...)
}

func startInGo(b *bench) {
	b.goProject()
	b.raceTrue()
}

func startInCargo(b *bench) {
	b.cargoProject()
	b.raceTrue()
}

const (
	inScope  = "systemd-run --user --scope --quiet -p MemoryMax=512M -p MemorySwapMax=0 -p CPUQuota=100% -p TasksMax=4096 "
	sameCaps = " --enforce systemd --memory 512M --cpus 1 --tasks 4096 -- "
)

func startCapsOnly(b *bench) {
	b.race(
		b.command("systemd-run", strings.Fields(inScope+"true")...),
		b.command("sylph-sbx --caps-only", strings.Fields("sylph-sbx --caps-only"+sameCaps+"true")...),
	)
}

func startInScope(b *bench) {
	reference := b.reference("true")
	b.race(append([]rival{
		b.command("systemd-run + reference-bwrap", append(strings.Fields(inScope), reference...)...),
		b.command("sylph-sbx", strings.Fields("sylph-sbx"+sameCaps+"true")...),
		b.command("reference-bwrap, uncapped", reference...),
	}, b.compared()...)...)
}
