package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sylph-sbx/internal/text"
)

const unlimited = math.MaxInt

// takes bounds the number of arguments. Cobra's own checks would call a stray
// one an unknown command.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments: %s takes %s", cmd.Name(), strings.TrimPrefix(cmd.Use, cmd.Name()+" "))
		case len(args) > most:
			return fmt.Errorf("too many arguments, from %q on", args[most])
		}
		return nil
	}
}

// eitherFlag makes cmd, whose Args is set, refuse two flags together. Cobra's own
// check comes later, and its mark is left to steer completion.
func eitherFlag(cmd *cobra.Command, one, other string) {
	cmd.MarkFlagsMutuallyExclusive(one, other)
	checkArgs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed(one) && cmd.Flags().Changed(other) {
			return fmt.Errorf("--%s and --%s do not go together; leave one out", one, other)
		}
		return checkArgs(cmd, args)
	}
}

// flagError puts pflag's complaint about a flag of cmd in our own words.
func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var known []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		return fmt.Errorf("%w%s", err, text.Suggest("--"+unknown.GetSpecifiedName(), known))
	}
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	name, value := invalid.GetFlag().Name, invalid.GetValue()
	if !errors.Is(err, strconv.ErrSyntax) {
		return fmt.Errorf("--%s: %w", name, invalid.Unwrap())
	}
	if invalid.GetFlag().Value.Type() == "bool" {
		return fmt.Errorf("--%s: %q is neither true nor false", name, value)
	}
	return fmt.Errorf("--%s: %q is not a whole number", name, value)
}
