package images_test

import (
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

// filesOf lists the files below a folder of an image.
func filesOf(e *harness.Env, image, dir string) string {
	return strings.Join(strings.Fields(e.Sh("cd "+images(e)[image].Root+dir+" && find * ! -type d | LC_ALL=C sort")), " ")
}

func TestIgnoreFilesOfDockerAndPodman(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Sh("mkdir -p ci src/deep && touch src/a src/b src/c src/d src/deep/e")
	e.Write("ci/Dockerfile", "FROM scratch\nCOPY src /app\n")
	build := []string{"image", "build", "-t", "out", "-f", "ci/Dockerfile", "."}
	for _, c := range []struct{ file, patterns, want string }{
		{"ci/.dockerignore", "src", "a b c d deep/e"},
		{".dockerignore", "*\n!src/**\n", "a b c d deep/e"},
		{".dockerignore", "*\n!*/deep/e\n", "deep/e"},
		{".dockerignore", "\ufeff# note\r\n /src/a \r\n", "b c d deep/e"},
		{".containerignore", "**/b", "c d deep/e"},
		{"ci/Dockerfile.containerignore", "src/c", "b d deep/e"},
		{"ci/Dockerfile.dockerignore", "src/d*", "a b c"},
	} {
		e.Write(c.file, c.patterns)
		e.Sbx(build...).OK()
		assert.Equal(t, c.file+" with "+c.patterns, filesOf(e, "out", "/app"), c.want)
	}
	for _, spoil := range []string{"echo 'src/[' >", "echo 'src/[z-a]' >", "chmod 0 ", "ln -sf absent "} {
		e.Sh(spoil + "ci/Dockerfile.dockerignore")
		e.Sbx(build...).Exits(125).Says("Dockerfile.dockerignore")
	}
}

func TestAVariableCannotDoubleWithoutEnd(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("Dockerfile", "FROM scratch\nENV A=x\n"+strings.Repeat("ENV A=$A$A\n", 24))
	e.Sbx("image", "build", "-t", "out", ".").Exits(125).Says("Dockerfile:23: ENV", "the limit")
}

func TestWhatIsMaskedFromJobsIsCopiedOnlyByName(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write(".env.example", "public")
	e.Git()
	e.Write(".env", "canary")
	e.Write("web/.env.local", "canary")
	e.Sh("git remote add origin https://me:canary@example.org/app")
	const leaks = "grep -rl canary app | LC_ALL=C sort"
	for _, source := range []string{".", "*"} {
		build(e, "FROM scratch\nCOPY "+source+" /app/\n", "--quiet").OK().Says("warning: .env is masked", "web/.env.local")
		assert.Equal(t, source, inImage(e, leaks+"; cat app/.env.example; grep -rl example.org/app app | wc -l"), "public1")
	}
	build(e, "FROM scratch\nCOPY .env web/.env* .git/config /app/\n").OK().Omits("warning")
	assert.Equal(t, "by name", inImage(e, leaks), "app/.env app/.env.local app/config")
}
