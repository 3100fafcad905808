package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sylph-sbx/internal/text"
	"sylph-sbx/tests/harness"
)

func stageDebian(stage *harness.Stage) error {
	if out, err := exec.Command("bash", harness.Repo("tests/e2e/images/testdata/debian-tree"), stage.Dir).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make a Debian tree: %w\n%s", err, out)
	}
	return nil
}

// A builder is a program that builds images, with the command line before the name.
type builder struct{ name, build, store string }

// builders gives each the image "debian". Buildah is among them if it can build here.
func (b *bench) builders() []builder {
	debian := harness.Staged("debian.tar.gz")
	b.Sbx("image", "import", "debian", debian).OK()
	all := []builder{{"sylph-sbx", "sylph-sbx image build -t", "~/.local/state/sylph-sbx/images"}}
	const buildah = "buildah build --layers --pull-never --isolation chroot -t"
	b.Setenv("STORAGE_DRIVER", "overlay")
	trial := b.Run("sh", "-c", `c=$(buildah from scratch) && buildah add $c "$0" / && buildah commit --rm $c debian &&
		printf 'FROM debian\nRUN true\n' | `+buildah+` trial -f - .`, debian)
	b.t.Cleanup(func() { b.Run("sh", "-c", "buildah unshare rm -rf ~/.local/share/containers") })
	if trial.Code != 0 {
		fmt.Println("without Buildah, which needs the packages buildah and uidmap:", text.Line(trial.Stderr[max(0, len(trial.Stderr)-300):], 0))
		return all
	}
	return append(all, builder{"buildah", buildah, "~/.local/share/containers"})
}

// steps returns a Dockerfile on Debian with that many steps, every other one a RUN.
func (b *bench) steps(count int) string {
	file := "FROM debian\n"
	for i := range count {
		if i%2 == 0 {
			file += fmt.Sprintf("RUN echo %d >/usr/local/made%[1]d\n", i)
		} else {
			b.Write(fmt.Sprint("file", i), strings.Repeat("text\n", 1000))
			file += fmt.Sprintf("COPY file%d /usr/local/\n", i)
		}
	}
	return file
}

func imageRebuild(b *bench) {
	builders := b.builders()
	b.Write("src/main", "")
	for _, c := range []struct {
		title, dockerfile string
		edit              bool
	}{
		{"with no change", b.steps(19) + "COPY src /src\n", false},
		{"after an edit to the last step, a COPY", b.steps(19) + "COPY src /src\n", true},
		{"after an edit to the last COPY, which a RUN follows", b.steps(18) + "COPY src /src\nRUN cp /src/main /program\n", true},
	} {
		fmt.Println(c.title)
		b.Write("Dockerfile", c.dockerfile)
		var rivals []rival
		for _, program := range builders {
			timed := b.command(program.name, strings.Fields(program.build+" app .")...)
			rivals = append(rivals, rival{program.name, func() time.Duration {
				if c.edit {
					b.Write("src/main", time.Now().String())
				}
				return timed.run()
			}})
		}
		b.race(rivals...)
	}
}

func imageDisk(b *bench) {
	var rows [][]string
	for _, program := range b.builders() {
		b.Write("Dockerfile", "FROM debian\nCOPY own /\nRUN touch /made\n")
		var sizes []int64
		for _, name := range []string{"first", "second"} {
			b.Sh("head -c 10M /dev/urandom >own && " + program.build + " " + name + " .")
			du, _, _ := strings.Cut(b.Sh("du -sB1 "+program.store+" 2>/dev/null || true"), "\t")
			size, err := strconv.ParseInt(du, 10, 64)
			b.check(err)
			sizes = append(sizes, size)
		}
		rows = append(rows, []string{program.name, text.Bytes(sizes[0]), text.Bytes(sizes[1] - sizes[0])})
	}
	b.table([]string{"10 MiB OF ITS OWN", "WITH THE FIRST", "THE SECOND ADDS"}, rows)
}

func imageStart(b *bench) {
	b.Sbx("image", "import", "debian", harness.Staged("debian.tar.gz")).OK()
	b.Write("Dockerfile", b.steps(29))
	b.Sbx("image", "build", "-t", "deep", ".").OK()
	b.race(b.command("1 layer", "sylph-sbx", "--image", "debian", "--", "true"),
		b.command("30 layers", "sylph-sbx", "--image", "deep", "--", "true"), b.command("no image", "sylph-sbx", "--", "true"))
}

func imageMemory(b *bench) {
	// Half is one file, and half is 50,000.
	b.Sh("head -c 1G /dev/urandom >large")
	for i := range 50_000 {
		dir := b.Path(fmt.Sprint("package", i/100))
		b.check(os.MkdirAll(dir, 0o755))
		b.check(os.WriteFile(fmt.Sprint(dir, "/file", i), make([]byte, 1<<30/50_000), 0o644))
	}
	b.Write("Dockerfile", "FROM scratch\nCOPY . /src\n")
	var rows [][]string
	for _, name := range []string{"first", "again"} {
		cmd, began := b.Command("sylph-sbx", "image", "build", "-t", "large", "."), time.Now()
		b.check(cmd.Run())
		rows = append(rows, []string{name, text.Duration(time.Since(began)), text.Bytes(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10)})
	}
	b.table([]string{"BUILD", "TIME", "PEAK RESIDENT"}, rows)
}
