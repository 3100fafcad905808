package main

import (
	"fmt"
	"time"
)

// raceIn races true in each of the named folders.
func (b *bench) raceIn(dirs ...string) {
	time.Sleep(3 * time.Second) // no folder that has only just changed is remembered
	var rivals []rival
	for _, dir := range dirs {
		rivals = append(rivals, b.command(dir, "env", "-C", dir, "sylph-sbx", "--", "true"))
	}
	b.race(rivals...)
}

func startWithEnvFiles(b *bench) {
	b.Write(".gitignore", ".env*\n")
	for _, file := range []string{".env", ".env.local", ".env.test", "api/.env", "web/.env"} {
		b.Write(file, "TOKEN=example\n")
	}
	b.raceTrue()
}

// monorepo makes 200 packages of 500 files in 25 folders. The first few have a .env.
func (b *bench) monorepo(dir string, envFiles int) {
	b.Sh(fmt.Sprintf(`git init -q %[1]s; cd %[1]s; echo .env >.gitignore
		for package in $(seq -f packages/%%g 200); do seq -f $package/src/%%g 25; done >../folders
		xargs mkdir -p <../folders
		for n in $(seq 20); do sed "s|$|/$n.js|" ../folders; done | xargs touch
		git add .
		for n in $(seq %[2]d); do echo TOKEN=example >packages/$n/.env; done`, dir, envFiles))
}

func startInMonorepo(b *bench) {
	b.Sh("git init -q empty")
	b.monorepo("200-env-files", 200)
	b.monorepo("5-env-files", 5)
	b.raceIn("empty", "200-env-files", "5-env-files")
}

func startWithWorktrees(b *bench) {
	b.Sh(`git init -q empty; git init -q 1000-worktrees; cd 1000-worktrees; git commit -q --allow-empty -m first
		for n in $(seq 1000); do git worktree add -q --detach ~/trees/$n; done`)
	b.raceIn("empty", "1000-worktrees")
}
