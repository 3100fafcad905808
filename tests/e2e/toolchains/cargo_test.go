package toolchains_test

import (
	"crypto/sha256"
	"fmt"
	"net/http/httptest"
	"testing"

	"sylph-sbx/tests/harness"
)

func manifest(name string) string {
	return fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n", name)
}

// cargoMirror stands in for crates.io, by the user's own config, and has the crate forty.
func cargoMirror(t *testing.T, e *harness.Env) *httptest.Server {
	e.UseRust()
	server, files := registry(t)
	crate := tarball(t, map[string]string{
		"forty-1.0.0/Cargo.toml": manifest("forty"), "forty-1.0.0/src/lib.rs": "pub const N: u32 = 40;",
	})
	files["/config.json"] = fmt.Sprintf(`{"dl": "%s/dl"}`, server.URL)
	files["/fo/rt/forty"] = fmt.Sprintf(`{"name":"forty","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256(crate))
	files["/dl/forty/1.0.0/download"] = string(crate)
	e.Write("~/.cargo/config.toml", fmt.Sprintf(
		"[source.crates-io]\nreplace-with = 'mirror'\n[registries.mirror]\nindex = 'sparse+%s/'\ntoken = '%s'\n", server.URL, token))
	e.Write("~/.cargo/credentials.toml", "[registry]\ntoken = '"+token+"'\n")
	return server
}

func cargoBuild(t *testing.T, e *harness.Env) {
	mirror := cargoMirror(t, e)
	e.Write(e.Root+"/one/Cargo.toml", manifest("one"))
	e.Write(e.Root+"/one/src/lib.rs", "pub const N: u32 = 1;")
	e.Sh("cd ../one && git init -q && git add . && git commit -qm one")
	e.Write("two/Cargo.toml", manifest("two"))
	e.Write("two/src/lib.rs", "pub const N: u32 = 2;")
	e.Write("Cargo.toml", manifest("app")+fmt.Sprintf(
		"[dependencies]\nforty = '1'\none = { git = 'file://%s/one' }\ntwo = { path = 'two' }\n", e.Root))
	e.Write("build.rs", `fn main() { println!("cargo:rustc-env=SUM=43"); }`)
	e.Write("src/lib.rs", `#[test] fn adds() { assert_eq!((forty::N + one::N + two::N).to_string(), env!("SUM")); }`)
	e.Sh("cargo fetch && rm -r ../one")
	mirror.Close()
	keptAsIs(t, e, "~/.cargo")

	offline(e, "cargo", "test", "--lib").OK().Prints("1 passed").Omits("warning")
	offline(e, "sh", "-c", "cargo test --lib").OK().Prints("1 passed").Omits("Compiling")
	offline(e, "sh", "-c", "cat ~/.cargo/c*").OK().Prints(mirror.URL).Omits(token)
}

func TestDownloadsStayWithTheProject(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		mirror := cargoMirror(t, e)
		e.Sh("mkdir ~/.cargo/registry")
		keptAsIs(t, e, "~/.cargo")
		e.Write("Cargo.toml", manifest("app")+"[dependencies]\nforty = '1'\n")
		e.Write("src/lib.rs", "pub use forty::N;")
		e.Write("Makefile", "all:\n\tcargo check --offline\n")
		offline(e, "make").Fails().Says("forty")

		e.Sbx("cargo", "fetch").OK()
		mirror.Close()
		offline(e, "make").OK().Says("Checking forty")

		e.Sh("cp -r . ../other")
		e.Sbx("--project", "../other", "--net", "none", "make").Fails().Says("forty")
	})
}

func TestTwoRunsAtOnce(t *testing.T) {
	t.Parallel()
	harness.EachBwrap(t, func(t *testing.T, e *harness.Env) {
		cargoMirror(t, e)
		e.Write("~/.cargo/registry/CACHEDIR.TAG", "")
		e.Write("Cargo.toml", manifest("app")+"[dependencies]\nforty = '1'\n")
		e.Write("src/lib.rs", "pub use forty::N;")
		const script = "touch $1; until [ -e $2 ]; do sleep 0.02; done; cargo check --target-dir target-$1"
		first := e.Start(e.Command("sylph-sbx", "sh", "-c", script, "sh", "a", "b"))
		e.Sbx("sh", "-c", script, "sh", "b", "a").OK().Says("Checking forty")
		first.Wait().OK().Says("Checking forty")
	})
}

func TestCargoHomeOutsideTheHome(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	cargoMirror(t, e)
	e.Write("Cargo.toml", manifest("app")+"[dependencies]\nforty = '1'\n")
	e.Write("src/lib.rs", "pub use forty::N;")
	e.Sh("mv ~/.cargo ../cargo && ln -s ../cargo ~/.cargo")
	e.Sbx("cargo", "check").OK().Says("Checking forty")

	e.Sh("rm -r ~/.cargo target")
	e.Setenv("CARGO_HOME", e.Root+"/cargo")
	e.PrependPath(e.Root + "/cargo/bin")
	offline(e, "sh", "-c", "cargo check && cat $CARGO_HOME/c*").OK().Says("Checking forty").Omits(token)
}
