package pipeline

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

func load(t *testing.T, content string, vars map[string]string) (*Plan, error) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", home)
	_ = os.Mkdir(home+"/sylph-sbx", 0o700)
	for name, data := range map[string]string{"p.yaml": content, "sylph-sbx/config.toml": "[profiles.small]\ncpus = 1\n"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(Request{Pipeline: home + "/p.yaml", Vars: vars, Config: config.Request{Dir: home}})
}

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func describe(p *Plan) (lines []string) {
	for _, step := range p.Redacted() {
		lines = append(lines, fmt.Sprint(step.Name, " ", step.Agent, " ", step.DependsOn))
		for _, flag := range step.Flags {
			lines = append(lines, flag.Name+"="+flag.Value)
		}
		if step.Afterword != "" {
			lines = append(lines, step.Afterword)
		}
	}
	return lines
}

func TestFormat(t *testing.T) {
	const messages = "The final messages of the steps before this one are in:\n"
	for name, want := range map[string][]string{
		"steps.yaml": {
			"tests shell []", "repo=git@example.org:org/api.git", "prompt=go test ./...", "memory=2 GB",
			"lint shell [tests]", "repo=git@example.org:org/api.git", "prompt=go vet ./...",
			"fix claude [tests lint]", "profile=small", "repo=/r", "prompt=Fix main and ship 1.10.\n\nKeep ${HOME}.\n",
			"memory=2 GB", "cpus=1.5", "max-cost=5",
			`verify=make test BASE="${SYLPH_VAR_base}"`, "notify=system", "notify=slack:[redacted]",
			"on-complete=git push", "on-fail=git status", "on-exit=sync", "env=SYLPH_VAR_base=main",
			messages + "/fleet/messages/tests\n/fleet/messages/lint\n",
		},
		"stages.yaml": {
			"security claude []", "repo=/r", "ssh=true", "prompt=Security review",
			"speed codex []", "repo=/r", "ssh=true", "prompt=Performance review",
			"fixer codex [security speed]", "repo=/r", "ssh=true",
			"prompt=Fix the top findings", messages + "/fleet/messages/security\n/fleet/messages/speed\n",
		},
	} {
		clean := fixture(t, name)
		for form, content := range map[string]string{
			"clean":    clean,
			"Windows":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
			"comments": "---\n\n# a: b\n" + strings.ReplaceAll(clean, "\n  - ", "\n\n  # next\n  - ") + "# end\n---\n",
		} {
			plan, err := load(t, content, map[string]string{"repo": "/r"})
			if err != nil {
				t.Fatalf("%s, %s: %v", name, form, err)
			}
			if diff := cmp.Diff(want, describe(plan)); diff != "" {
				t.Errorf("%s, %s:\n%s", name, form, diff)
			}
		}
	}
}

func TestEveryUnknownKeyIsTold(t *testing.T) {
	_, err := load(t, "colour: red\nsteps:\n- {name: a, promt: x, memory: [1]}\n- {name: b, retry: 2}\n", nil)
	assert.Contains(t, fmt.Sprint(err), `p.yaml:1: unknown key "colour"`, `p.yaml:3: unknown key "promt"`, `p.yaml:4: unknown key "retry"`)
}

func TestModelsMakeAStepEach(t *testing.T) {
	plan, err := load(t, `tags: [nightly]
defaults: {auto_trust: true, reuse_auth: true, background: true}
steps:
- {name: try, models: [claude, codex, claude], prompt: "You are ${model}", reuse_gh_auth: true}
- {name: last, type: shell, depends_on: try, prompt: "true"}
`, nil)
	assert.NoError(t, err)
	assert.Equal(t, "the plan", strings.Join(describe(plan), "; "), "try-claude claude []; prompt=You are claude; try-codex codex []; prompt=You are codex; "+
		"try-claude-2 claude []; prompt=You are claude; last shell [try-claude try-codex try-claude-2]; prompt=true")
	assert.Equal(t, "the notices", fmt.Sprint(plan.Notices), "[reuse_gh_auth has no effect: grant a forge's token with --credential]")
}

func TestFaultsNameTheirLine(t *testing.T) {
	const step = "steps:\n- name: a\n  type: shell\n  prompt: x\n"
	const script = "vars: {v: x}\nsteps:\n- name: a\n  type: shell\n  prompt: |\n    true\n    "
	aliases, variables := "vars:\n  v0: &v0 [x, x]\n", "vars:\n  v0: xx\n"
	for i := range 25 {
		aliases += fmt.Sprintf("  v%d: &v%[1]d [*v%d, *v%[2]d]\n", i+1, i)
		variables += fmt.Sprintf("  v%d: ${v%d}${v%[2]d}\n", i+1, i)
	}
	for _, c := range [][2]string{
		{"", "p.yaml: the file is empty"},
		{"name: x\n", ":1: the pipeline has no steps"},
		{step + "  promt: x\n", `:5: unknown key "promt"; did you mean "prompt"?`},
		{step + "  prompt: y\n", `:5: "prompt" is already set on line 4`},
		{step + "  verify: a: b\n", ":5: not YAML"},
		{step + "  verify: [ -f x ]\n", ":5: verify takes one value"},
		{step + "  verify: ! grep x y\n", ":5: YAML reads \"!\" as a tag"},
		{step + "- name: b\n  prompt: Fix issue #12\n", `:6: YAML reads "#12" as a comment`},
		{step + "  memory: lots\n  cpus: 1\n", ":5: --memory"},
		{step + "  profile: smal\n", `:5: --profile: no profile "smal"`},
		{step + "  notify: slak\n", ":5: --notify"},
		{step + "  depends_on: b\n", `:5: depends_on: no step or stage is called "b"`},
		{step + "  depends_on: b\n- name: b\n  depends_on: [a]\n", ":7: steps depend on each other in a cycle: a -> b -> a"},
		{step + "- name: a\n", ":5: the step on line 2 is already called"},
		{step + "- name: ../b\n", ":5: \"../b\" is not a name"},
		{step + "- name: b\n", ":5: step b has no prompt"},
		{step + "- {name: b, type: clade, prompt: x}\n", `:5: unknown agent "clade"`},
		{step + "- name: b\n  prompt: |\n    one\n    ${two}\n", ":8: ${two} has no value"},
		{step + "  repo: ${repo}\n", ":5: ${repo} has no value"},
		{step + "inputs:\n- name: base\n", `:6: the input "base" is missing`},
		{step + "stages: []\n", ":5: a pipeline has steps or stages"},
		{step + "---\n" + step, ":5: a second YAML document"},
		{step + "  notify: command:echo ${v}\nvars: {v: x}\n", ":5: ${v} cannot be part of a notify command"},
		{step + "  notify: ${v}\nvars: {v: 'command:x'}\n", ":5: a variable cannot add a notify command"},
		{step + "  notify: ${v}\nvars: {v: 'command :x'}\n", ":5: a variable cannot add a notify command"},
		{step + "  notify: system,command :${v}\nvars: {v: x}\n", ":5: ${v} cannot be part of a notify command"},
		{script + "echo ${base}\n", ":7: ${base} has no value"},
		{script + "echo base=${base}\n", ":7: ${base} has no value"},
		{script + "echo ${v:-y}\n", ":7: only a plain ${v}"},
		{script + "echo $((${v} + 1))\n", ":7: ${v} is used in arithmetic"},
		{script + "[[ \"${v}\" -gt 1 ]]\n", ":7: ${v} is used in arithmetic"},
		{script + "timeout 1 bash -ec 'echo ${v}'\n", ":7: ${v} would be run as code"},
		{script + "eval \"${v}\"\n", ":7: ${v} would be run as code"},
		{script + "trap 'rm -r ${v}' EXIT\n", ":7: ${v} would be run as code"},
		{script + "bash -euo pipefail -c \"echo ${v}\"\n", ":7: ${v} would be run as code"},
		{script + "sh -c -e \"echo ${v}\"\n", ":7: ${v} would be run as code"},
		{script + "flock x -c 'echo ${v}'\n", ":7: ${v} would be run as code"},
		{script + "echo \"${PATH:0:${v}}\"\n", ":7: ${v} is used in arithmetic"},
		{script + "echo ${LIST[${v}]}\n", ":7: ${v} is used in arithmetic"},
		{script + "list[${v}]=1\n", ":7: ${v} is used in arithmetic"},
		{script + "declare -i n=${v}\n", ":7: ${v} is used in arithmetic"},
		{script + "cat <<'E'\n    ${v}\n    E\n", ":8: ${v} is in a here-document"},
		{script + "echo \"${v}\n", ":7: not a shell script"},
		{aliases + step, "with its aliases written out"},
		{"steps: &s [*s]\n", "with its aliases written out"},
		{variables + step, "with its variables written out"},
		{step + strings.Repeat("#", maxFile), "over the limit of 1 MiB"},
	} {
		if _, err := load(t, c[0], nil); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.200s\ngot %v, want %s", c[0], err, c[1])
		}
	}
}

func TestValuesStayDataInScripts(t *testing.T) {
	const hostile = "a  * '\"; touch x; $(touch x) `touch x` \\ ${v}\nE\n%s"
	for script, want := range map[string]string{
		`printf '[%s]' ${v} "<${v}>" '<${v}>'`:                             "[V][<V>][<V>]",
		"printf '[%s]' \"$(printf %s ${v})\" \"`printf %s ${v}`\"":         "[V][V]",
		"# it's ${unknown}\ncat <<E\n'${v}'\nE\n":                          "'V'\n",
		`printf '[%s]' \${v} "\${v}" '$${v}' ${a-b}`:                       "[${v}][${v}][${v}][dash]",
		`for f in 1; do g=2; echo ${f}${g}${UNSET}$((${n}+1)); done`:       "128\n",
		`sh -c 'printf %s "$SYLPH_VAR_v"'`:                                 "V",
		`sh -c 'printf %s "$1"' - ${v}`:                                    "V",
		`echo a b | while read -r one two; do echo ${two}#${n}; done`:      "b#7\n",
		"cat <<-'E' && echo ${n}\n\tit's ${js}\n\tE\nprintf %s ${v}":       "it's ${js}\n7\nV",
		`(printf %s "$( (printf %s ${v}) )$(((1+2)*${n}))${v}")`:           "V21V",
		`trap 'printf %s "$SYLPH_VAR_v"' EXIT; printf %s "${UNSET:-${v}}"`: "VV",
		`echo 'printf %s "$2"' >../s; sh ../s -c ${v}`:                     "V",
		`x=${v}; case $x in ${v}) echo same; esac`:                         "same\n",
	} {
		vars := &variables{values: map[string]string{"v": hostile, "n": "7", "a-b": "dash"}, used: map[string]bool{}}
		rewritten, err := vars.inScript(value{text: script})
		if err != nil {
			t.Fatalf("%s: %v", script, err)
		}
		for _, shell := range []string{"sh", "bash"} {
			cmd := exec.Command(shell, "-c", rewritten)
			cmd.Dir, cmd.Env = t.TempDir(), vars.environ(rewritten)
			out, _ := cmd.CombinedOutput()
			if left, _ := os.ReadDir(cmd.Dir); string(out) != strings.ReplaceAll(want, "V", hostile) || len(left) > 0 {
				t.Errorf("%s -c %s\nprinted %q and left %v", shell, rewritten, out, left)
			}
		}
	}
}

func FuzzPlan(f *testing.F) {
	for _, seed := range []string{example, fixture(f, "steps.yaml"), fixture(f, "stages.yaml")} {
		f.Add([]byte(seed))
	}
	noConfig := config.Request{Flags: []config.Flag{{Name: "no-config", Value: "true"}}}
	f.Fuzz(func(t *testing.T, data []byte) {
		plan, err := newPlan(data, Request{Vars: map[string]string{"repo": "/r"}, Config: noConfig})
		if err != nil {
			return
		}
		var before []string
		for _, step := range plan.Steps {
			if slices.Contains(before, step.Name) || slices.ContainsFunc(step.DependsOn, func(need string) bool { return !slices.Contains(before, need) }) {
				t.Fatalf("%s, which needs %q, comes after %q", step.Name, step.DependsOn, before)
			}
			before = append(before, step.Name)
		}
	})
}

func FuzzScript(f *testing.F) {
	f.Add("echo ${v} \"$(cat <<E\n${v}\nE\n)\" '${v}' `a ${v:-x}` # ${v}")
	f.Add("for ((i=0; i<${n}; i++)); do eval \"$${v}\"; done")
	f.Add(strings.Repeat("$(\"", 1000))
	f.Fuzz(func(t *testing.T, script string) {
		const secret = "the value itself"
		vars := &variables{values: map[string]string{"v": secret, "n": "1"}, used: map[string]bool{}}
		if out, _ := vars.inScript(value{text: script, block: true}); strings.Count(out, secret) != strings.Count(script, secret) && out != "" {
			t.Errorf("a value is in %q", out)
		}
	})
}
