package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"sylph-sbx/tests/harness"
)

// goProject writes a program with a third-party dependency, and builds it on the host.
func (b *bench) goProject() {
	const dependency = "github.com/spf13/pflag"
	for line := range strings.Lines(b.Read(harness.Repo("go.mod"))) {
		if strings.HasPrefix(line, "\t"+dependency+" ") {
			b.Write("go.mod", "module sample\n\ngo 1.26\n\nrequire"+line)
		}
	}
	b.Write("go.sum", b.Read(harness.Repo("go.sum")))
	b.Write("main.go", "package main\n\nimport \""+dependency+"\"\n\nfunc main() { pflag.Parse() }\n")
	b.Write(".gitignore", "/sample\n")
	b.Run("go", "env", "-w", "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOPROXY="+harness.GoProxy()).OK()
	b.Sh("go build")
}

// cargoProject writes a workspace of generated crates, and builds it on the host.
func (b *bench) cargoProject() { b.cargoWorkspace(8) }

func (b *bench) cargoWorkspace(crates int) {
	const types = 150
	const manifest = "[package]\nname = %q\nversion = \"0.1.0\"\nedition = \"2021\"\n"
	const item = "#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]\npub struct T%d(String, Vec<u64>);\n" +
		"pub fn sort%[1]d(items: &mut Vec<T%[1]d>) -> String { items.dedup(); format!(\"{items:?}\") }\n"
	root := fmt.Sprintf(manifest, "sample") + "[dependencies]\n"
	for crate := range crates {
		name := fmt.Sprintf("part%d", crate)
		var source strings.Builder
		for i := range types {
			fmt.Fprintf(&source, item, i)
		}
		b.Write(name+"/src/lib.rs", source.String())
		b.Write(name+"/Cargo.toml", fmt.Sprintf(manifest, name))
		root += fmt.Sprintf("%s = { path = %[1]q }\n", name)
	}
	b.Write("Cargo.toml", root)
	b.Write("src/main.rs", "fn main() {}\n")
	b.Write(".gitignore", "/target\n")
	b.UseRust()
	// No crate is downloaded, but a user's home would have these to mount.
	b.Sh("mkdir -p ~/.cargo/registry/cache ~/.cargo/git/db; cargo build")
}

// raceNative races a command against itself in a sandbox with every CPU, after
// running the untimed script before, if any.
func (b *bench) raceNative(before string, argv ...string) {
	b.Git()
	sandboxed := append([]string{"sylph-sbx", "--cpus", strconv.Itoa(runtime.NumCPU()), "--"}, argv...)
	rivals := []rival{b.command("native", argv...), b.command("sylph-sbx", sandboxed...)}
	if before != "" {
		rivals = append(rivals, b.command("sylph-sbx --why", slices.Insert(slices.Clone(sandboxed), 1, "--why")...))
		for i, timed := range rivals {
			rivals[i].run = func() time.Duration {
				b.Sh(before)
				return timed.run()
			}
		}
	}
	b.race(rivals...)
}

func noopGo(b *bench) {
	b.goProject()
	b.raceNative("", "go", "build")
}

func noopCargo(b *bench) {
	b.cargoProject()
	b.raceNative("", "cargo", "build")
}

func fullGo(b *bench) {
	b.goProject()
	b.raceNative("sync", "go", "build", "-a")
}

func fullCargo(b *bench) {
	b.cargoProject()
	b.raceNative("rm -r target; sync", "cargo", "build")
}
