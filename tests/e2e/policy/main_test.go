// Package policy_test drives the binary through config, binds, masks and volumes.
package policy_test

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Program("connect", connect)
	harness.Program("trace", trace)
	harness.Main(m)
}

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }
