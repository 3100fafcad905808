// Manual writes the man pages and the shells' completions into a share folder.
//
//	go run ./packaging/manual FOLDER VERSION
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"sylph-sbx/internal/cli"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: manual FOLDER VERSION")
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func write(share, version string) error {
	man := filepath.Join(share, "man/man1")
	bash := filepath.Join(share, "bash-completion/completions")
	zsh := filepath.Join(share, "zsh/site-functions")
	fish := filepath.Join(share, "fish/vendor_completions.d")
	for _, dir := range []string{man, bash, zsh, fish} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	root := cli.Tree()
	root.InitDefaultVersionFlag()
	return errors.Join(
		writePages(man, root, version),
		root.GenBashCompletionFileV2(bash+"/sylph-sbx", true),
		root.GenZshCompletionFile(zsh+"/_sylph-sbx"),
		root.GenFishCompletionFile(fish+"/sylph-sbx.fish", true),
	)
}
