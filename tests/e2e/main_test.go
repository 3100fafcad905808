// Package e2e drives the built binary with real bwrap. This folder holds the
// tests of the launcher itself; each folder below it holds a topic.
package e2e

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Program("connect", connectProgram)
	harness.Program("tiocsti", tiocstiProgram)
	harness.Main(m)
}

func TestScripts(t *testing.T)     { harness.Scripts(t, "testdata") }
func TestRootScripts(t *testing.T) { harness.Scripts(t, "testdata") }
