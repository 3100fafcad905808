package mockapi

import "sylph-sbx/tests/harness"

// steppingCLI stands for Claude Code. Unless the file first exists, it writes that
// and then second, with a request to the model after each.
const steppingCLI = `#!/bin/sh -e
ask() { curl -fsS -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" -d '{}' "$ANTHROPIC_BASE_URL/v1/messages"; }
[ -e first ] || { echo one >first; ask; echo two >second; ask; }
echo '{"type":"result","result":"Done."}'
`

// WithTwoSteps makes the project a checkout, and leaves an ended session with --here
// that has two steps.
func (s *Server) WithTwoSteps(e *harness.Env, name string) {
	e.Write("README", "")
	e.Git()
	e.Config("[agents.claude]\ncommand = [%q]\nbase-url = %q\ncredential-file = %q\n", e.Write("~/bin/stepping", steppingCLI), s.URL, e.Write("~/key", Key))
	e.Sbx("spawn", "claude", "--here", "--name", name, "--memory", "200M", "--prompt", "Work").OK()
}
