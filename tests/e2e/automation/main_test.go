// Package automation tests schedules and pipelines through the built program.
package automation

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/scripts") }

type session struct {
	Name, State, Cause, Schedule string
}

func sessions(e *harness.Env) (list []session) {
	e.Sbx("list", "--json").OK().JSON(&list)
	return list
}
