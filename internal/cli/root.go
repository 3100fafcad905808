// Package cli is the command line: a file for each command or family, which
// parses, calls the package that does the work, and prints.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/pid1"
	"sylph-sbx/internal/shim"
	"sylph-sbx/internal/text"
)

// cobraWords are the subcommands that cobra adds. They need the whole tree.
var cobraWords = []string{"help", "completion", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}

// exitStatus ends sylph-sbx with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	// Ctrl-\ ends us as it does any program, not with Go's dump. After Ignore, a job can still take the signal over.
	signal.Ignore(syscall.SIGQUIT)
	pid1.SetAction(syscall.SIGQUIT, pid1.Default)
	return commands().main(args)
}

func (all commandTable) main(args []string) int {
	shimsWereOnPath = shim.LeavePath()
	err := all.execute(args)
	err = cmp.Or(err, stdout.err)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	complain(err)
	return job.ExitRefused
}

// Tree returns every command, for help, completion and the manual.
func Tree() *cobra.Command {
	root, all := rootCommand(), commands()
	for _, word := range slices.Sorted(maps.Keys(all)) {
		if !strings.HasPrefix(word, "--") {
			root.AddCommand(all[word]())
		}
	}
	addCompletions(root)
	return root
}

func (all commandTable) execute(args []string) error {
	if len(args) == 0 {
		args = []string{"help"}
	}
	word, build := args[0], all[args[0]]
	switch {
	case slices.Contains(unusedWords, word):
		return asProgram(fmt.Errorf("%q is a reserved word with no meaning yet", word), word)
	case word == shim.Word && len(args) > 1:
		command, err := shim.Enter(args[1])
		if err != nil {
			return err
		}
		return all.execute(append([]string{"--", command}, args[2:]...))
	case slices.Contains(cobraWords, word):
		return dispatch(Tree(), args)
	case build == nil:
		// Without subcommands, cobra cannot mistake a later word for one.
		root := rootCommand()
		root.CompletionOptions.DisableDefaultCmd = true
		root.SetHelpFunc(func(*cobra.Command, []string) { _ = dispatch(Tree(), []string{"help"}) })
		err := dispatch(root, args)
		all.hintAtSubcommand(root, err)
		return err
	case strings.HasPrefix(word, "--"):
		_ = os.WriteFile("/proc/self/comm", []byte("sylph-sbx"), 0) // ps would call us after host.Self
		return dispatch(build(), args[1:])
	}
	root := &cobra.Command{Use: "sylph-sbx"}
	root.AddCommand(build())
	return dispatch(root, args)
}

// hintAtSubcommand explains a command that was not found because it is one of
// ours, with flags before it.
func (all commandTable) hintAtSubcommand(root *cobra.Command, ended error) {
	word := root.Flags().Arg(0)
	if errors.Is(ended, exitStatus(job.ExitNotFound)) && root.ArgsLenAtDash() != 0 && all[word] != nil {
		notice("hint: flags go after a subcommand: sylph-sbx " + word + " FLAGS ...")
	}
}

// dispatch runs the command that args name, and adds hints to a usage error.
func dispatch(root *cobra.Command, args []string) error {
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetUsageFunc(printUsage)
	root.SetOut(stdout)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil || parsed {
		return err
	}
	err = text.Hint(flagError(cmd, err), "see %s --help", cmd.CommandPath())
	if cmd.HasParent() {
		return asProgram(err, args[0])
	}
	return err
}

// asProgram adds the way to run word as a program, if it is one.
func asProgram(err error, word string) error {
	if _, missing := exec.LookPath(word); missing != nil {
		return err
	}
	return text.Hint(err, "to run the program %s in a sandbox, type: sylph-sbx -- %s", word, word)
}
