package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// ImageMaker is the part of the image commands that only sylph-sbx-image links.
type ImageMaker struct {
	Pull   func(ctx context.Context, dirs store.Dirs, reference, name string) (store.Image, error)
	Import func(ctx context.Context, dirs store.Dirs, name, file string) (store.Image, error)
	Build  func(context.Context, ImageBuild) (store.Image, error)
}

// ImageBuild holds the arguments of image build.
type ImageBuild struct {
	Names, Secrets          []string
	File, Dir, Target, Pull string
	Args                    map[string]string
	NoCache                 bool

	Settings *config.Settings
	Dirs     store.Dirs
	Tell     job.Tell
	Preview  func(*plan.Plan) error
}

// Main is the package's Main, with images made here and not by another program.
func (m *ImageMaker) Main(args []string) int {
	all := commands()
	all["image"] = func() *cobra.Command { return imageCommand(m) }
	return all.main(args)
}

func imageCommand(maker *ImageMaker) *cobra.Command {
	var asJSON bool
	list := onDirs(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the images, with their size and what no other shares of it", Args: takes(0, 0),
	}, func(dirs store.Dirs, _ []string) error { return listImages(dirs, asJSON) })
	addJSONVar(list, &asJSON)

	remove := onDirs(&cobra.Command{
		Use: "rm NAME...", Short: "Remove images; running jobs keep theirs", Args: takes(1, unlimited),
		ValidArgsFunction: completeImages,
	}, removeEach(store.Dirs.RemoveImage))

	return family("image", "Fetch, build and list root file systems for --image",
		maker.pullCommand(), maker.importCommand(), maker.buildCommand(), list, remove)
}

func (m *ImageMaker) pullCommand() *cobra.Command {
	var request config.Request
	var name string
	cmd := &cobra.Command{
		Use: "pull REF", Short: "Fetch an image from a registry", Args: takes(1, 1),
		Example: "  sylph-sbx image pull debian:12\n  sylph-sbx image pull -t ci ghcr.io/org/ci@sha256:DIGEST",
		RunE: func(_ *cobra.Command, args []string) error {
			return m.produce(&request, false, func(ctx context.Context, _ *config.Settings, dirs store.Dirs) (store.Image, error) {
				return m.Pull(ctx, dirs, args[0], name)
			})
		},
	}
	cmd.Flags().StringVarP(&name, "tag", "t", "", "save it as `NAME` (default: REF)")
	config.AddFileFlags(cmd.Flags(), &request)
	return cmd
}

func (m *ImageMaker) importCommand() *cobra.Command {
	var request config.Request
	cmd := &cobra.Command{
		Use: "import NAME FILE", Short: "Read a docker save or OCI archive, or a plain tar", Args: takes(2, 2),
		Example: "  sylph-sbx image import base rootfs.tar.gz\n  docker save ci | sylph-sbx image import ci -",
		RunE: func(_ *cobra.Command, args []string) error {
			return m.produce(&request, false, func(ctx context.Context, _ *config.Settings, dirs store.Dirs) (store.Image, error) {
				return m.Import(ctx, dirs, args[0], args[1])
			})
		},
	}
	config.AddFileFlags(cmd.Flags(), &request)
	return cmd
}

func (m *ImageMaker) buildCommand() *cobra.Command {
	var request config.Request
	var build ImageBuild
	var buildArgs []string
	var dryRun bool
	cmd := &cobra.Command{
		Use: "build -t NAME [-f FILE] DIR", Short: "Build an image from a Dockerfile",
		Args: cobra.MatchAll(takes(1, 1), func(*cobra.Command, []string) error {
			if len(build.Names) == 0 {
				return errors.New("the image needs a name: pass -t NAME")
			}
			return nil
		}),
		Example: "  sylph-sbx image build -t ci .\n  sylph-sbx image build -t ci --target test --secret id=npm,src=.npmrc .",
		RunE: func(_ *cobra.Command, args []string) error {
			return m.produce(&request, dryRun, func(ctx context.Context, settings *config.Settings, dirs store.Dirs) (store.Image, error) {
				build.Dir, build.Args, build.Settings, build.Dirs = args[0], parseBuildArgs(buildArgs), settings, dirs
				build.Tell = onceEach(observer(settings))
				if dryRun {
					build.Preview = func(planned *plan.Plan) error { return printPlan(planned, settings) }
				}
				return m.Build(ctx, build)
			})
		},
	}
	flags, runFlags := cmd.Flags(), pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddRunFlags(runFlags, &request)
	flags.SortFlags = false
	flags.StringArrayVarP(&build.Names, "tag", "t", nil, "save it as `NAME`; repeatable")
	flags.StringVarP(&build.File, "file", "f", "", "read `FILE`, or stdin for - (default: DIR/Dockerfile or DIR/Containerfile)")
	flags.StringVar(&build.Target, "target", "", "build `STAGE` (default: the last)")
	flags.StringArrayVar(&buildArgs, "build-arg", nil, "set an ARG, as `NAME[=VALUE]`; NAME alone takes the host's value")
	flags.Func("secret", "give RUN --mount=type=secret a `SECRET`: id=ID,src=FILE or id=ID,env=NAME; "+
		"or show FILE[:DEST] to every RUN, in /run/secrets", func(value string) error {
		if key, _, found := strings.Cut(value, "="); !found || !slices.Contains([]string{"id", "src", "source", "env", "type"}, key) {
			return runFlags.Set("secret", value)
		}
		build.Secrets = append(build.Secrets, value)
		return nil
	})
	flags.Func("pull", "`WHEN` to fetch a base: missing (the default), always or never", func(when string) error {
		if build.Pull = when; !slices.Contains([]string{"missing", "always", "never"}, when) {
			return errors.New("write missing, always or never")
		}
		return nil
	})
	flags.BoolVar(&build.NoCache, "no-cache", false, "carry out every step, even if it is in the cache")
	flags.BoolVar(&dryRun, "dry-run", false, "print the steps and what each RUN would get; fetch and build nothing")
	for name := range strings.FieldsSeq("memory cpus tasks timeout enforce queue lock net allow-host credential quiet") {
		flags.AddFlag(runFlags.Lookup(name))
	}
	config.AddFileFlags(flags, &request)
	return cmd
}

func parseBuildArgs(words []string) map[string]string {
	args := map[string]string{}
	for _, word := range words {
		name, value, found := strings.Cut(word, "=")
		if !found {
			value, found = os.LookupEnv(name)
		}
		if found {
			args[name] = value
		}
	}
	return args
}

// onceEach spares the user the same line for every step.
func onceEach(tell job.Tell) job.Tell {
	var seen sync.Map
	return func(note plan.Note) {
		if _, again := seen.LoadOrStore(note, true); !again {
			tell(note)
		}
	}
}

// produce runs a command that makes an image, and prints the name that pins the result.
func (m *ImageMaker) produce(request *config.Request, dryRun bool, run func(context.Context, *config.Settings, store.Dirs) (store.Image, error)) error {
	if err := needsHost("sylph-sbx image"); err != nil {
		return err
	}
	if m == nil {
		return execSide("image", os.Args[1:])
	}
	settings, dirs, err := loadSettingsFor(request, dryRun)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var received os.Signal
	go func() {
		received = <-signals
		signal.Stop(signals) // a second one ends us at once
		cancel()
	}()
	image, err := run(ctx, settings, dirs)
	if ctx.Err() != nil {
		if received == syscall.SIGINT {
			dieOfInterrupt()
		}
		return exitStatus(128 + int(syscall.SIGTERM))
	}
	if err != nil || image.Name == "" { // a dry run makes none
		return err
	}
	_, err = fmt.Printf("%s@%s\n", strings.TrimSuffix(image.Name, "@"+image.Digest), image.Digest)
	return err
}

func listImages(dirs store.Dirs, asJSON bool) error {
	images, err := dirs.MeasureImages()
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(images)
	}
	var rows [][]string
	for _, image := range images {
		digest := fmt.Sprintf("%.12s", strings.TrimPrefix(image.Digest, "sha256:"))
		rows = append(rows, []string{image.Name, digest, text.Bytes(image.Size), text.Bytes(*image.OwnSize), ago(image.Created)})
	}
	return printTable([]string{"NAME", "DIGEST", "SIZE", "OWN", "SAVED"}, rows, "no images; fetch one with sylph-sbx image pull")
}

func completeImages(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if _, dirs, err := loadSettings(&config.Request{}); err == nil {
		images, _ := dirs.Images()
		for _, image := range images {
			names = append(names, image.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// buildCache is clean's part for images.
func (c *cleaner) buildCache(dirs store.Dirs) error {
	size, err := dirs.CleanImages(c.sessionAge, c.cacheAge, c.dryRun)
	if size > 0 {
		c.settle(cleanItem{Kind: "build-cache", Name: "steps and files that no image uses", Size: size}, err)
		return nil
	}
	return err
}
