package docs

import (
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

// TestBashCompletesNames presses Tab through bash's real completion machinery.
func TestBashCompletesNames(t *testing.T) {
	const pressTab = `source /usr/share/bash-completion/bash_completion
		source <(sylph-sbx completion bash)
		COMP_LINE="sylph-sbx $1" COMP_POINT=$((${#1} + 10))
		read -ra COMP_WORDS <<<"${COMP_LINE}_"
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_TYPE=37
		COMP_WORDS[-1]=${COMP_WORDS[-1]%_}
		__start_sylph-sbx
		echo "${COMPREPLY[@]}"`
	e := harness.New(t)
	e.Config("[profiles.big]\n[profiles.bigger]\n[profiles.small]\n[actions.lint]\ncommand = \"true\"\n")
	e.Sbx("--volume", "store:/store", "true").OK()
	e.Sbx("spawn", "shell", "--name", "nightly", "--prompt", "true").OK()
	for typed, want := range map[string]string{
		"vol":                     "volume",
		"--profile bi":            "big bigger",
		"--net n":                 "none",
		"--volume ":               "store:",
		"volume rm ":              "store",
		"logs -f ni":              "nightly",
		"diff ni":                 "nightly",
		"rm other ni":             "nightly",
		"inbox ack ":              "nightly",
		"pr ni":                   "nightly",
		"pause ni":                "nightly",
		"agent steps ":            "nightly",
		"--pace ":                 "on off",
		"--allow p":               "ptrace",
		"image build --pull n":    "never",
		"spawn c":                 "claude codex",
		"spawn shell --profile s": "small",
		"action run ":             "lint",
		"action run lint ":        "nightly",
	} {
		if got := strings.TrimSpace(e.Run("bash", "-c", pressTab, "bash", typed).Stdout); got != want {
			t.Errorf("sylph-sbx %s<Tab> gives %q, want %q", typed, got, want)
		}
	}
}
