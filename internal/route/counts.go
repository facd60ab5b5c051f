package route

import (
	"maps"
	"sync"
	"sync/atomic"
)

// Counts says what became of a route's records. Received is always the sum of
// Written, Rejected, Unknown and Waiting.
type Counts struct {
	Received int64 `json:"received"`
	Written  int64 `json:"written"`
	Rejected int64 `json:"rejected"`
	Unknown  int64 `json:"unknown"`
	Waiting  int64 `json:"waiting"`
	// Resent counts the times that a record without a reply path went back into
	// the queue after an error. Each may have left a duplicate.
	Resent int64 `json:"resent"`
}

func (c Counts) plus(d Counts) Counts {
	sum := Counts{Received: c.Received + d.Received, Written: c.Written + d.Written, Rejected: c.Rejected + d.Rejected, Unknown: c.Unknown + d.Unknown, Resent: c.Resent + d.Resent}
	sum.Waiting = sum.Received - sum.Written - sum.Rejected - sum.Unknown
	return sum
}

func (c Counts) minus(d Counts) Counts {
	return c.plus(Counts{Received: -d.Received, Written: -d.Written, Rejected: -d.Rejected, Unknown: -d.Unknown, Resent: -d.Resent})
}

type counts struct {
	received, written, rejected, unknown, resent atomic.Int64
	// lost is the part of rejected and unknown that a shutdown caused, and that
	// no sender was told about.
	lost atomic.Int64
	// saved is the part of waiting that a shutdown put on disk.
	saved atomic.Int64
	// unacknowledged counts the records that the Kafka client failed and that are
	// not sent again, even if their senders had been answered before.
	unacknowledged atomic.Int64

	mu sync.Mutex // no other lock is taken under it
	// byListener is received, less the records that an earlier process left.
	byListener map[string]int64
}

// receive counts a batch from a listener.
func (c *counts) receive(listener string, n int) {
	c.received.Add(int64(n))
	c.credit(listener, int64(n))
}

func (c *counts) credit(listener string, n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byListener == nil {
		c.byListener = map[string]int64{}
	}
	c.byListener[listener] += n
}

func (c *counts) listeners() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byListener)
}

func (c *counts) snapshot() Counts {
	s := Counts{Written: c.written.Load(), Rejected: c.rejected.Load(), Unknown: c.unknown.Load(), Resent: c.resent.Load()}
	s.Received = c.received.Load() // last, so that it covers the outcomes above
	s.Waiting = s.Received - s.Written - s.Rejected - s.Unknown
	return s
}

func (c *counts) add(more *counts) {
	for listener, n := range more.listeners() {
		c.credit(listener, n)
	}
	s := more.snapshot()
	c.received.Add(s.Received)
	c.written.Add(s.Written)
	c.rejected.Add(s.Rejected)
	c.unknown.Add(s.Unknown)
	c.resent.Add(s.Resent)
}
