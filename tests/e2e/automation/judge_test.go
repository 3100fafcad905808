package automation

import (
	"testing"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

const candidates = `defaults: {type: shell}
steps:
  - {name: small, prompt: "echo small >answer"}
  - {name: large, prompt: "seq 9 >notes; git add .; git commit -qm notes; echo large >answer"}
  - {name: broken, prompt: "exit 3"}
`

func pipelineWorld(t *testing.T, more string) *harness.Env {
	t.Parallel()
	e := harness.New(t)
	e.Config(`memory = "256M"`)
	e.Write("file", "one\n")
	e.Git()
	e.Write("../p.yaml", candidates+more)
	return e
}

func TestAStepStartsFromAnothersWork(t *testing.T) {
	e := pipelineWorld(t, `  - {name: next, from: large, prompt: "git log -1 --format=%s; git status --short; echo more >>answer"}`)
	var run struct{ Name string }
	e.Sbx("pipeline", "../p.yaml", "--repo", ".", "--json").Exits(3).JSON(&run)
	e.Sbx("output", run.Name+"-next").Prints("notes\n?? answer")
	e.Sbx("diff", run.Name+"-next").OK().Prints("+large\n+more", "b/notes")
}

func TestAJudgePicksAmongTheStepsThatAreDone(t *testing.T) {
	e := pipelineWorld(t, `  - {name: ranks, judge: {}, depends_on: [small, large, broken]}
  - name: reads
    depends_on: [small, large, broken]
    judge: {auto_pr: true, base: main}
    prompt: 'cd /fleet/candidates/reads; test ! -e broken.patch && echo "**Winner:** $(grep -l +9 *)"'
  - {name: mute, judge: {}, depends_on: [small, large], prompt: 'echo "winner: nobody"'}
  - {name: after-ranks, from: ranks, prompt: cat answer}
  - {name: after-reads, from: reads, prompt: cat answer}
`)
	e.Sh("git init -q --bare ../forge.git; git remote add origin ../forge.git")
	e.Write("~/tools/gh", "#!/bin/sh\necho \"$@\" >../asked; echo https://example.org/pull/1")
	e.PrependPath(e.Path("~/tools"))
	var run struct{ Name string }
	e.Sbx("pipeline", "../p.yaml", "--repo", ".", "--json").Exits(3).Says("https://example.org/pull/1", "mute: failed").JSON(&run)
	e.Sbx("output", run.Name+"-after-ranks").Prints("small")
	e.Sbx("output", run.Name+"-after-reads").Prints("large")
	assert.Contains(t, e.Read("../asked"), "--head sylph/"+run.Name+"-large", "--base main")
}

func TestPassingCodeOnIsCheckedBeforeTheStart(t *testing.T) {
	e := pipelineWorld(t, "")
	for step, want := range map[string]string{
		"{name: x, from: smal, prompt: x}":                            `did you mean "small"`,
		"{name: x, from: small, repo: '', prompt: x}":                 "has no repo",
		"{name: x, judge: {}, depends_on: small}":                     "two or more",
		"{name: x, judge: {max_diff: 0}, depends_on: [small, large]}": "max_diff",
	} {
		e.Write("../p.yaml", candidates+"  - "+step)
		e.Sbx("pipeline", "../p.yaml", "--repo", ".").Exits(125).Says(want)
	}
	assert.Equal(t, "sessions", len(sessions(e)), 0)
}
