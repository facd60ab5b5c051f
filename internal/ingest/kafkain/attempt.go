package kafkain

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kproxy/internal/record"
)

// attempt is a batch that was admitted and is owed an answer. It keeps the
// verdict and lets the batch go, so that a request which waits for its other
// partitions, or for room for them, does not hold on to the budget.
type attempt struct {
	identity // zero unless the producer is idempotent
	failed   atomic.Bool
	batch    atomic.Pointer[record.Batch] // until it is answered

	done    chan struct{}
	verdict verdict // these two are set before done is closed
	written int32   // how many records, from the first on, are in Kafka
}

func (a *attempt) submit(batch *record.Batch, sender *record.Sender) {
	a.done, batch.OnAnswer = make(chan struct{}), a.finish
	a.batch.Store(batch)
	sender.Submit(batch)
}

func (a *attempt) isDone() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// finish takes the batch's results, whether or not a request still waits for them.
func (a *attempt) finish(batch *record.Batch) {
	if a.verdict = verdictOfBatch(batch.Results); a.written > 0 {
		// An earlier attempt wrote a part, so no code that means "not stored" is true.
		if a.verdict.offset = -1; a.verdict.code != nil {
			a.verdict.code = kerr.NotEnoughReplicasAfterAppend
		}
	}
	for i := 0; i < len(batch.Results) && batch.Results[i].Outcome == record.Written; i++ {
		a.written++
	}
	a.batch.Store(nil)
	batch.Release()
	close(a.done)
}

// waiter returns a function that waits until deadline for the verdict.
func (a *attempt) waiter(deadline time.Time) func() verdict {
	return func() verdict {
		if a.isDone() {
			return a.verdict
		}
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		select {
		case <-a.done:
		case <-timer.C:
			if batch := a.batch.Load(); batch != nil && batch.Expire != nil {
				batch.Expire() // rejects it if it still waits
			}
		}
		if a.isDone() {
			return a.verdict
		}
		return refusal(kerr.RequestTimedOut, "timeout: the broker has not acknowledged the batch yet; it may still be written")
	}
}
