// Package await polls for conditions that other processes bring about, so that tests never sleep and hope.
package await

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"
)

// Patience bounds one wait. It is generous because it is spent only by a test that is about to fail.
// KPROXY_PATIENCE replaces it, for a long run on a busy machine.
var Patience = func() time.Duration {
	patience, err := time.ParseDuration(cmp.Or(os.Getenv("KPROXY_PATIENCE"), "90s"))
	if err != nil {
		panic("KPROXY_PATIENCE: " + err.Error())
	}
	return patience
}()

const interval = 25 * time.Millisecond

// ErrHopeless, wrapped in a check's error, ends the wait at once: the condition can no longer come true.
var ErrHopeless = errors.New("giving up")

// Until calls check until it returns nil. When ctx ends first, the error says what was still wrong.
func Until(ctx context.Context, check func(context.Context) error) error {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var reason error
	for {
		err := check(ctx)
		if err == nil || errors.Is(err, ErrHopeless) {
			return err
		}
		// A check that the deadline cut short says less than the one before it.
		if reason == nil || ctx.Err() == nil {
			reason = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), reason)
		case <-tick.C:
		}
	}
}

// That is [Until] for a test, which fails after [Patience].
func That(t testing.TB, what string, check func(context.Context) error) {
	t.Helper()
	if err := Until(Context(t), check); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

// Context gives a context that ends after [Patience], or with the test. Unlike t.Context, it also works in a cleanup.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}
