// Package pipeline runs sessions that depend on one another, from a YAML file.
//
// Load reads and checks the whole file; only then does a Run start anything.
package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sylph-sbx/internal/agent"
	"sylph-sbx/internal/config"
	"sylph-sbx/internal/notify"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/text"
)

// Request names a pipeline and gives it its values.
type Request struct {
	Pipeline string            // a saved name, or a path
	Vars     map[string]string // --repo is the variable repo
	MaxCost  string            // of the whole run, as typed
	Config   config.Request    // its flags go to every step, over the file's keys
}

// Plan is a checked pipeline. It holds prompts and webhooks.
type Plan struct {
	Name    string   `json:"name"`
	File    string   `json:"file"`
	Dir     string   `json:"dir"`
	Project string   `json:"project"`
	MaxCost float64  `json:"-"`
	Steps   []Step   `json:"steps"` // each after those that it depends on
	Notices []string `json:"-"`
}

// Step is one session of a plan.
type Step struct {
	Name      string   `json:"name"`
	Agent     string   `json:"agent"`          // empty for a judge that only ranks
	From      string   `json:"from,omitempty"` // one of DependsOn, whose work it starts with
	Judge     *Judge   `json:"judge,omitempty"`
	DependsOn []string `json:"depends_on"`
	Flags     []Flag   `json:"flags"`
	Afterword string   `json:"afterword,omitempty"` // follows the prompt
	Line      int      `json:"-"`
}

func (s Step) onlyRanks() bool { return s.Judge != nil && s.Agent == "" }

// Flag is a flag of spawn.
type Flag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	line  int
}

// Load reads a pipeline, fills in its variables and checks each step against the config.
func Load(r Request) (*Plan, error) {
	path, err := find(r.Pipeline)
	if err != nil {
		return nil, err
	}
	data, err := text.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(data, r)
	if err != nil {
		return nil, inFile(path, err)
	}
	p.File, p.Name = path, cmp.Or(p.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	if r.MaxCost != "" {
		limit, err := config.Load(p.Config(Step{Flags: []Flag{{Name: "no-config", Value: "true"}, {Name: "max-cost", Value: r.MaxCost}}}))
		if err != nil {
			return nil, err
		}
		p.MaxCost = limit.Session.MaxCost
	}
	for i := range p.Steps {
		if err := p.check(&p.Steps[i]); err != nil {
			return nil, inFile(path, err)
		}
	}
	return p, nil
}

func newPlan(data []byte, r Request) (*Plan, error) {
	f, err := parseFile(data)
	if err != nil {
		return nil, err
	}
	order, err := f.ordered()
	if err != nil {
		return nil, err
	}
	vars, err := newVariables(f, r)
	if err != nil {
		return nil, err
	}
	p := &Plan{Name: f.name.text, Dir: r.Config.Dir, Project: r.Config.Project, Notices: f.notices}
	for _, written := range order {
		step, err := newStep(written, f.defaults, vars, r.Config)
		if err != nil {
			return nil, err
		}
		p.Steps = append(p.Steps, step)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Vars)) {
		if !vars.used[name] {
			p.Notices = append(p.Notices, fmt.Sprintf("the pipeline has no use for the variable %q", name))
		}
	}
	return p, nil
}

func newStep(written writtenStep, defaults settings, vars *variables, base config.Request) (Step, error) {
	step := Step{Name: written.name.text, Line: written.name.line, DependsOn: []string{}, From: written.from.text}
	for _, need := range written.dependsOn {
		step.DependsOn = append(step.DependsOn, need.text)
	}
	if written.models != nil {
		defer vars.override("model", written.models[0].text)()
	}
	keys := settings{}
	if _, given := vars.values["repo"]; given {
		keys["repo"] = []value{{text: "${repo}", line: step.Line}}
	}
	maps.Copy(keys, defaults)
	maps.Copy(keys, written.settings)
	if written.judge != nil {
		judge := written.judge.Judge
		judge.byCriteria = written.settings["prompt"] == nil
		var err error
		step.Judge, keys = &judge, judgeSettings(keys, written)
		if judge.Base, err = vars.inText(written.judge.base); err != nil || keys["prompt"] == nil {
			return step, err
		}
	}
	var scripts string
	for _, key := range settingKeys() {
		// Only now are the type and the profile known, which decide what a prompt is.
		if key == "repo" && step.Agent == "" {
			step.Agent = defaultAgent(base, step.Flags)
		}
		isScript := key == "verify" || key == "setup" || strings.HasPrefix(key, "on_") || key == "prompt" && agent.IsScript(step.Agent)
		expand := vars.inText
		if isScript {
			expand = vars.inScript
		} else if key == "notify" {
			expand = vars.inTargets
		}
		for _, in := range keys[key] {
			out, err := expand(in)
			if err != nil {
				return step, err
			}
			if isScript {
				scripts += out
			}
			if key == "type" {
				step.Agent = out
			} else if out != "" {
				step.Flags = append(step.Flags, Flag{strings.ReplaceAll(key, "_", "-"), out, in.line})
			}
		}
	}
	for _, variable := range vars.environ(scripts) {
		step.Flags = append(step.Flags, Flag{"env", variable, step.Line})
	}
	for _, flag := range base.Flags {
		step.Flags = append(step.Flags, Flag{flag.Name, string(flag.Value), step.Line})
	}
	return step, nil
}

func defaultAgent(base config.Request, flags []Flag) string {
	base.Flags = append(configFlags(flags), base.Flags...)
	settings, err := config.Load(base)
	if err != nil { // check reports it
		settings = new(config.Settings)
	}
	return session.AgentFor("", settings)
}

func configFlags(flags []Flag) (converted []config.Flag) {
	for _, flag := range flags {
		converted = append(converted, config.Flag{Name: flag.Name, Value: config.Secret(flag.Value)})
	}
	return converted
}

// Config returns what a step asks of the config.
func (p *Plan) Config(step Step) config.Request {
	return config.Request{Dir: p.Dir, Project: p.Project, Flags: configFlags(step.Flags)}
}

func (p *Plan) check(step *Step) error {
	if step.onlyRanks() {
		return nil
	}
	load := func(flags []Flag) (*config.Settings, error) {
		settings, err := config.Load(p.Config(Step{Flags: flags}))
		if err == nil {
			err = notify.Check(settings.Session.Notify, p.Dir)
		}
		return settings, err
	}
	settings, err := load(step.Flags)
	if err != nil {
		// The flag to blame is one without which the error changes.
		for i, flag := range step.Flags {
			if _, other := load(slices.Delete(slices.Clone(step.Flags), i, i+1)); other == nil || other.Error() != err.Error() {
				return lineError{flag.line, err}
			}
		}
		return lineError{step.Line, err}
	}
	if _, err := agent.Find(step.Agent, settings); err != nil {
		return lineError{step.Line, err}
	}
	switch asked := settings.Session; {
	case strings.TrimSpace(string(asked.Prompt)) == "" && asked.PromptFile == "":
		return errorAt(step.Line, "step %s has no prompt", step.Name)
	case asked.Loop != 0:
		return errorAt(step.Line, "step %s would never end: the config sets loop for it", step.Name)
	case step.From != "" && len(asked.Repos) == 0:
		return errorAt(step.Line, "step %s has no repo for the work of %s", step.Name, step.From)
	case step.Judge != nil && !agent.IsScript(step.Agent):
		step.Afterword = howToJudge(step.Name)
	case step.Judge != nil && step.Judge.byCriteria:
		return errorAt(step.Line, "the judge %s has criteria, so its type must be an agent with a model", step.Name)
	case len(step.DependsOn) > 0 && !agent.IsScript(step.Agent):
		step.Afterword = whereMessagesAre(step.DependsOn)
	}
	return nil
}

func whereMessagesAre(steps []string) string {
	words := "The final messages of the steps before this one are in:\n"
	for _, step := range steps {
		words += filepath.Join(fleetDest, messagesDir, step) + "\n"
	}
	return words
}

// Redacted returns the steps without their secrets. The pipeline's own
// variables keep their values.
func (p *Plan) Redacted() []Step {
	steps := slices.Clone(p.Steps)
	for i := range steps {
		steps[i].Flags = slices.Clone(steps[i].Flags)
		for j, flag := range steps[i].Flags {
			if strings.HasPrefix(flag.Value, environName("")) {
				flag.Name = ""
			}
			steps[i].Flags[j].Value = session.Redact(flag.Name, flag.Value)
		}
	}
	return steps
}

// ParseVars reads values of --var.
func ParseVars(assignments []string) (map[string]string, error) {
	vars := map[string]string{}
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, fmt.Errorf("--var %s: write --var NAME=VALUE", text.Line(name, 40))
		}
		if err := checkVariable(name); err != nil {
			return nil, fmt.Errorf("--var: %w", err)
		}
		vars[name] = value
	}
	return vars, nil
}
