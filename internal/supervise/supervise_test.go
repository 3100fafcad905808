package supervise

import (
	"fmt"
	"testing"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	var pauses []time.Duration
	for _, failures := range []int{0, 1, 2, 3, 1000} {
		pauses = append(pauses, backoff(10*time.Minute, failures, time.Hour))
	}
	assert.Equal(t, "pauses", fmt.Sprint(pauses), "[10m0s 20m0s 40m0s 1h0m0s 1h0m0s]")
	assert.Equal(t, "a pause past the limit", backoff(6*time.Hour, 3, time.Hour), 6*time.Hour)
}

func TestHookTimeoutOfZeroIsNone(t *testing.T) {
	limit := func(flags ...config.Flag) time.Duration {
		flags = append(flags, config.Flag{Name: "no-config", Value: "true"})
		return hookLimit(assert.Must(config.Load(config.Request{Dir: t.TempDir(), Flags: flags})).Session)
	}
	assert.Equal(t, "the default", limit(), 10*time.Minute)
	assert.Equal(t, "with 0", limit(config.Flag{Name: "hook-timeout", Value: "0"}), 0)
}
