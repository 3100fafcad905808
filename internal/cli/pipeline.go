package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/pipeline"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const pipelineHelp = `Runs the steps of a YAML file as sessions, each as soon as those that it depends
on have succeeded. NAME is a pipeline in the config folder; a FILE has a / in
its path, or ends in .yaml. The flags of a sandbox go to every step.`

type pipelineOptions struct {
	request                  config.Request
	repos, vars              []string
	maxCost                  string
	background, dryRun, json bool
	quiet                    bool
}

func (o *pipelineOptions) addValueFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringArrayVar(&o.repos, "repo", nil, "the `URL|PATH` for ${repo}, and for steps that name no repo")
	flags.StringArrayVar(&o.vars, "var", nil, "give ${NAME} a value: `NAME=VALUE`")
}

func (o *pipelineOptions) addRunFlags(flags *pflag.FlagSet) {
	o.addValueFlags(flags)
	flags.StringVar(&o.maxCost, "max-cost", "", "the `USD` that all steps together may spend")
	flags.BoolVar(&o.background, "background", false, "print the run's name and return at once")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the steps, and start nothing")
	flags.BoolVar(&o.json, "json", false, "print the result, or the steps, as JSON")
	addSandboxFlags(flags, &o.request)
}

func pipelineCommand() *cobra.Command {
	var o pipelineOptions
	run := &cobra.Command{
		Use: "pipeline NAME|FILE", Short: "Run sessions that depend on one another", Long: pipelineHelp,
		Args: onePipeline, ValidArgsFunction: completePipelines,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args[0]) },
	}
	o.addRunFlags(run.Flags())
	eitherFlag(run, "background", "json")
	validate := &cobra.Command{
		Use: "validate NAME|FILE", Short: "Check a pipeline and its inputs, and start nothing",
		Args: takes(1, 1), ValidArgsFunction: completePipelines,
		RunE: func(_ *cobra.Command, args []string) error {
			plan, _, err := o.load(args[0])
			if err == nil {
				fmt.Fprintln(stdout, text.Path(plan.File), "is valid")
			}
			return err
		},
	}
	o.addValueFlags(validate.Flags())
	config.AddFileFlags(validate.Flags(), &o.request)
	list := &cobra.Command{
		Use: "list", Short: "List the saved pipelines", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error { return listPipelines(o.json) },
	}
	addJSONVar(list, &o.json)
	run.AddCommand(validate, list, pipelineResumeCommand(), &cobra.Command{
		Use: "create NAME", Short: "Save an example to start from, and print its path", Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := pipeline.Create(args[0])
			if err == nil {
				fmt.Fprintln(stdout, path)
			}
			return err
		},
	}, &cobra.Command{
		Use: "show NAME|FILE", Short: "Print a pipeline's file", Args: takes(1, 1), ValidArgsFunction: completePipelines,
		RunE: func(_ *cobra.Command, args []string) error {
			content, err := pipeline.Read(args[0])
			fmt.Fprint(stdout, text.Plain(content))
			return err
		},
	})
	return run
}

func onePipeline(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return text.Hint(errors.New("pipeline needs a NAME or a FILE to run"), "sylph-sbx pipeline list shows the saved ones")
	case len(args) == 1:
		return nil
	}
	var words []string
	for _, sub := range cmd.Commands() {
		words = append(words, sub.Name())
	}
	return text.Hint(fmt.Errorf("pipeline has no subcommand %q%s", args[0], text.Suggest(args[0], words)),
		"to run one: sylph-sbx pipeline NAME [--var NAME=VALUE]")
}

func pipelineResumeCommand() *cobra.Command {
	var o pipelineOptions
	resume := &cobra.Command{
		Use: "resume RUN", Short: "Go on with a run from the steps that are not done", Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, dirs, err := loadSettings(&o.request)
			if err != nil {
				return err
			}
			o.quiet = settings.Quiet
			run, err := pipeline.Resume(strings.TrimPrefix(args[0], "pipeline:"), dirs)
			if err != nil {
				return err
			}
			return o.execute(cmd.Context(), run)
		},
	}
	resume.Flags().BoolVar(&o.background, "background", false, "print the run's name and return at once")
	resume.Flags().BoolVar(&o.json, "json", false, "print the result as JSON")
	eitherFlag(resume, "background", "json")
	config.AddFileFlags(resume.Flags(), &o.request)
	return resume
}

func completePipelines(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	list, _ := pipeline.List()
	for _, saved := range list {
		names = append(names, saved.Name)
	}
	return names, cobra.ShellCompDirectiveDefault
}

func (o *pipelineOptions) load(name string) (*pipeline.Plan, store.Dirs, error) {
	settings, dirs, err := loadSettings(&o.request)
	if err != nil {
		return nil, dirs, err
	}
	o.quiet = settings.Quiet
	request := pipeline.Request{Pipeline: name, Config: o.request, MaxCost: o.maxCost}
	if request.Vars, err = pipeline.ParseVars(o.vars); err != nil {
		return nil, dirs, err
	}
	if len(o.repos) > 1 {
		return nil, dirs, text.Hint(errors.New("a pipeline takes one --repo"), "pass the others with --var")
	} else if len(o.repos) == 1 {
		request.Vars["repo"] = o.repos[0]
	}
	plan, err := pipeline.Load(request)
	if err != nil {
		return nil, dirs, err
	}
	for _, line := range plan.Notices {
		o.notice(line)
	}
	return plan, dirs, nil
}

func (o *pipelineOptions) notice(line string) {
	if !o.quiet {
		notice(line)
	}
}

func (o *pipelineOptions) run(ctx context.Context, name string) error {
	plan, dirs, err := o.load(name)
	switch {
	case err != nil:
		return err
	case o.dryRun && o.json:
		return printJSON(plan.Redacted())
	case o.dryRun:
		printSteps(plan)
		return nil
	}
	run, err := pipeline.Begin(plan, dirs)
	if err != nil {
		return err
	}
	return o.execute(ctx, run)
}

func (o *pipelineOptions) execute(ctx context.Context, run *pipeline.Run) error {
	// A schedule is in the background already, and must see the run's end.
	if o.background && os.Getenv(session.ScheduleEnv) == "" {
		err := run.Detach(ctx, o.notice)
		if err == nil {
			fmt.Fprintln(stdout, run.Name)
		}
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	outcome := run.Execute(ctx, o.notice)
	if err := printOutcome(outcome, o.json); err != nil {
		return err
	}
	if outcome.ExitCode != 0 {
		o.notice("hint: to go on from there: sylph-sbx pipeline resume " + run.Name)
	}
	return exitStatus(outcome.ExitCode)
}

func printSteps(plan *pipeline.Plan) {
	fmt.Fprintln(stdout, "pipeline", text.Line(plan.Name, 0))
	if plan.MaxCost > 0 {
		fmt.Fprintf(stdout, "  max-cost: %s, for all steps together\n", session.USD(plan.MaxCost))
	}
	for _, step := range plan.Redacted() {
		fmt.Fprintf(stdout, "\nstep %s (%s)\n", step.Name, text.Line(cmp.Or(step.Agent, "no agent"), 0))
		if len(step.DependsOn) > 0 {
			fmt.Fprintln(stdout, "  after:", strings.Join(step.DependsOn, ", "))
		}
		if step.From != "" {
			fmt.Fprintln(stdout, "  from:", step.From)
		}
		if step.Judge != nil {
			fmt.Fprintln(stdout, "  judge: with auto_pr", step.Judge.AutoPR)
		}
		for _, flag := range step.Flags {
			fmt.Fprintf(stdout, "  %s: %s\n", flag.Name, strings.ReplaceAll(text.Plain(strings.TrimSpace(flag.Value)), "\n", "\n    "))
		}
	}
}

func printOutcome(outcome pipeline.Outcome, asJSON bool) error {
	if asJSON {
		return printJSON(outcome)
	}
	var rows [][]string
	for _, step := range outcome.Steps {
		rows = append(rows, []string{step.Name, step.State, session.USD(step.CostUSD), step.Session})
	}
	return text.Table(os.Stdout, []string{"STEP", "STATE", "COST", "SESSION"}, rows)
}

func listPipelines(asJSON bool) error {
	list, err := pipeline.List()
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(list)
	}
	var rows [][]string
	for _, saved := range list {
		rows = append(rows, []string{saved.Name, strconv.Itoa(saved.Steps), saved.Description + saved.Problem})
	}
	return printTable([]string{"NAME", "STEPS", "DESCRIPTION"}, rows, "no pipelines; save an example with sylph-sbx pipeline create NAME")
}

// detachedPipelineCommand is the runner of pipeline --background.
func detachedPipelineCommand() *cobra.Command {
	return &cobra.Command{RunE: func(cmd *cobra.Command, _ []string) error {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		return pipeline.Serve(ctx, os.Stdin)
	}}
}
