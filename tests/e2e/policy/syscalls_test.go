package policy_test

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestARefusedCallNamesItsFlag(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("main.c", "int main(void) { return 0; }\n")
	e.Sh("cc -fsanitize=address main.c -o checked")
	e.Sbx("./checked").Fails().Says("--allow ptrace")
	e.Sbx("--allow", "ptrace", "./checked").OK()
	e.Sbx("unshare", "-U", "true").Fails().Says("--allow userns")
	e.Sbx("false").Fails().Omits("--allow")
	e.Sbx("setarch", "-R", "true").OK()
}
