// Package patience has a sleep that can give up, which the standard library lacks.
package patience

import (
	"context"
	"time"
)

// Sleep waits for d. If ctx ends first, it returns ctx.Err() at once.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
