package docs

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"sylph-sbx/internal/cli"
	"sylph-sbx/tests/harness"
)

// TestOtherExamplesParse checks the lines that need a remote, a terminal or sudo.
func TestOtherExamplesParse(t *testing.T) {
	e := harness.New(t)
	for _, page := range pages(t) {
		for _, b := range blocks(e.Read(harness.Repo(page))) {
			if b.mode != "syntax" {
				continue
			}
			if err := checkScript(e, b.body); err != nil {
				t.Errorf("%s:%d: %v", page, b.line, err)
			}
		}
	}
}

func TestWrongExamplesAreCaught(t *testing.T) {
	e := harness.New(t)
	for script, want := range map[string]string{
		"sylph-sbx --memroy 1G make":       "--memroy",
		"x=$(ssh box sylph-sbx version 2)": `"2"`,
		"make no-such-target":              "no-such-target",
		"echo 'open":                       "quote",
	} {
		if err := checkScript(e, script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a complaint about %s", script, err, want)
		}
	}
}

func checkScript(e *harness.Env, script string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return err
	}
	// Whatever the shell would fill in becomes one word.
	expansion := &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if name == "IFS" {
				return ""
			}
			return "1"
		}),
		CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(w, "1")
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "1", nil },
	}
	var faults []error
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			argv, err := expand.Fields(expansion, call.Args...)
			faults = append(faults, err, checkCall(e, argv))
		}
	}
	return errors.Join(faults...)
}

func checkCall(e *harness.Env, argv []string) error {
	start := slices.Index(argv, "sylph-sbx")
	switch {
	case len(argv) == 0:
		return nil
	case argv[0] == "make":
		if result := e.Run("make", append([]string{"--dry-run", "-C", harness.Repo("")}, argv[1:]...)...); result.Code != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	case start < 0 || start == len(argv)-1:
		return nil
	}
	root := cli.Tree()
	root.InitDefaultHelpCmd()
	cmd, args := root, argv[start+1:]
	if !strings.HasPrefix(args[0], "-") { // only the very first word is a subcommand
		cmd, args, _ = root.Find(args)
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(args); err != nil || cmd.Flags().Changed("help") || cmd.DisableFlagParsing {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
