package app

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"kproxy/internal/ingest"
)

// ErrLost is the result of a shutdown that lost records. It has been logged.
var ErrLost = errors.New("records were lost")

// lastReplies is how long senders get to read their final results.
const lastReplies = time.Second

// shutDown delivers all that senders have sent, as far as the timeout allows.
func (a *App) shutDown(delay, timeout time.Duration) {
	a.stopping.Store(true)
	a.log.Info("shutting down", zap.Stringer("delay", delay), zap.Stringer("timeout", timeout))
	time.Sleep(delay)

	// The last part of the time is kept for delivering what was read last.
	delivering, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	reading, cancel := context.WithTimeout(delivering, timeout*4/5)
	defer cancel()

	a.eachListener((*ingest.Listener).Drain)
	a.awaitListeners(reading, true)
	a.eachListener((*ingest.Listener).Hurry)
	a.budget.Lift()
	a.awaitListeners(context.Background(), false) // a hurried listener without replies waits for nobody

	a.router.Flush(delivering)
	a.router.Close()

	replying, cancel := context.WithTimeout(context.Background(), lastReplies)
	defer cancel()
	a.awaitListeners(replying, true)
	a.eachListener((*ingest.Listener).Close)
	a.awaitListeners(context.Background(), true)
}

func (a *App) eachListener(do func(*ingest.Listener)) {
	for _, l := range a.listeners {
		do(l)
	}
}

// awaitListeners waits until ctx ends for the listeners without replies, or for all.
func (a *App) awaitListeners(ctx context.Context, all bool) {
	for _, l := range a.listeners {
		if all || !l.Replies() {
			select {
			case <-l.Done():
			case <-ctx.Done():
			}
		}
	}
}

// reportLoss writes the last log line.
func (a *App) reportLoss() error {
	lost := a.router.Lost()
	cutOff := map[string]int64{}
	for _, l := range a.listeners {
		if n := l.CutOff(); n > 0 {
			cutOff[l.Status().Topic] += n
		}
	}
	if len(lost) == 0 && len(cutOff) == 0 {
		a.log.Info("stopped; nothing was lost")
		return nil
	}
	fields := []zap.Field{zap.Any("lost", lost)}
	if len(cutOff) > 0 {
		fields = append(fields, zap.Any("senders_cut_off", cutOff))
	}
	a.log.Error("stopped; records were lost", fields...)
	return ErrLost
}
