package git

import "testing"

const secret = "TOKEN=hush\n"

func TestOnlyUntrackedEnvFilesAreMasked(t *testing.T) {
	e := checkout(t)
	e.Write(".env.example", "TOKEN=example\n")
	e.Write(".gitignore", ".env\n.env.local\n")
	e.Sh("git add .; git commit -qm example")
	e.Write(".env", secret)
	e.Write("api/.env.local", secret)
	job(e, ".", "cat .env api/.env.local .env.example; test -f .env; git add -A; git diff --cached --exit-code").
		OK().Prints("example").Omits("hush", "masked")
	job(e, ".", "cat .env", "--ro", ".env").OK().Prints("hush")
}

func TestEnvFilesAreMaskedWithoutGit(t *testing.T) {
	e := checkout(t)
	e.Write("../plain/config/keys", secret)
	e.Sh("ln -s config/keys ../plain/.env")
	job(e, "../plain", "cat .env config/keys; rm .env").OK().Omits("hush")
	job(e, "../plain", "cat config/keys").OK().Omits("hush")
}

func TestAFailureNamesTheMaskedFile(t *testing.T) {
	e := checkout(t)
	e.Sbx("false").Fails().Omits("masked")
	e.Write(".env", secret)
	e.Sbx("grep", "TOKEN", ".env").Fails().Says(".env was masked", "--ro .env")
	e.Sbx("--ro", ".env", "false").Fails().Omits("masked")
}

func TestAJobCannotUnmaskForTheNext(t *testing.T) {
	e := checkout(t)
	e.Write("api/.env", secret)
	job(e, ".", "mv api moved").Fails().Says("busy")
	job(e, ".", "git add -f api/.env; git commit -qm env").OK()
	job(e, ".", "cat api/.env; git init -q api; git -C api add .env").OK().Omits("hush")
	job(e, "api", "cat .env").OK().Omits("hush")

	job(e, ".", "chmod 0 api").OK()
	job(e, ".", "chmod 755 api; cat api/.env").Exits(125).Says("chmod u+rX")
	e.Sh("chmod 755 api")

	// Only the memory of the mask hid it.
	e.Sh("rm ~/.local/state/sylph-sbx/masked")
	job(e, ".", "cat api/.env").OK().Prints("hush")
}

func TestStagingOnTheHostUnmasks(t *testing.T) {
	e := checkout(t)
	e.Write(".env.example", "TOKEN=example\n")
	e.Sbx("cat", ".env.example").OK().Omits("example")
	e.Sh("git add .env.example")
	e.Sbx("cat", ".env.example").OK().Prints("example")
	e.Write(".env.example", "TOKEN=edited\n")
	e.Sbx("cat", ".env.example").OK().Prints("edited")
}
