package docs

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"sylph-sbx/tests/harness"
)

func TestOurWorkflowIsValid(t *testing.T) {
	harness.New(t).Run("actionlint", harness.Repo(".github/workflows/ci.yml")).OK()
}

// TestRunnerExampleSharesTheBudget runs the page's workflow step three times at
// once, under the page's config, which has room for two.
func TestRunnerExampleSharesTheBudget(t *testing.T) {
	e := harness.New(t)
	examples := blocks(e.Read(harness.Repo("docs/runners.md")))
	first := func(language string) string {
		return examples[slices.IndexFunc(examples, func(b block) bool { return b.language == language })].body
	}
	e.Config("%s", first("toml"))
	e.Run("actionlint", "-ignore", `label "small" is unknown`, e.Write("workflow.yml", first("yaml"))).OK()
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	if err := yaml.Unmarshal([]byte(first("yaml")), &workflow); err != nil {
		t.Fatal(err)
	}
	steps := workflow.Jobs["test"].Steps
	e.Setenv("CI", "true")
	startStep := func(checkout string) *harness.Process {
		e.Write(checkout+"/Makefile", "test:\n\t@echo testing with CI=$$CI; until [ -e finish ]; do sleep 0.05; done\n")
		cmd := e.Command("bash", "-ec", steps[len(steps)-1].Run)
		cmd.Dir = e.Path(checkout)
		return e.Start(cmd)
	}

	const running = "testing with CI=true"
	one, two := startStep("one").Await(running), startStep("two").Await(running)
	three := startStep("three").Await("waiting")
	if strings.Contains(three.Output(), running) {
		t.Fatal("the third step started beyond the budget")
	}
	e.Write("one/finish", "")
	one.Wait().OK()
	three.Await(running)
	e.Sh("touch two/finish three/finish")
	two.Wait().OK()
	three.Wait().OK()
}
