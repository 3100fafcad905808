package cow

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestAFolderIsRenamedOrTheWayIsNamed(t *testing.T) {
	e := harness.New(t)
	e.UseBwrap(harness.NewBwrap)
	e.Write("old/file", "text")
	e.Git()
	e.Sbx("--cow", "git", "mv", "old", "new").OK()
	e.Sbx("--cow", "sh", "-c", "git mv old new").Fails().Says("--cow-copy")
	e.Sbx("--cow", "--cow-copy", "sh", "-c", "git mv old new").OK()
	e.Sbx("apply").OK()
	e.Run("git", "status", "--short").Prints("old/file -> new/file")
}

func TestRootEditsFilesOfAnotherGroup(t *testing.T) {
	e := harness.New(t)
	e.UseBwrap(harness.NewBwrap)
	e.Write("shared/file", "one\n")
	e.Sh("chgrp -R 1 shared")
	e.Sbx("--cow", "sh", "-c", "echo two >>shared/file").OK()
	e.Sbx("diff").OK().Prints("+two")
}

func TestAPatchDoesNotUndoAnEditOfTheHosts(t *testing.T) {
	e := harness.New(t)
	e.Write("file", "one\n")
	e.Git()
	e.Sbx("--cow", "sh", "-c", "echo job >>file").OK()
	e.Sh("sylph-sbx diff | git apply --check; echo host >>file")
	e.Run("sh", "-c", "sylph-sbx diff | git apply").Fails().Says("already exists")
}
