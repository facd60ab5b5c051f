package route

import "sync/atomic"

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
}

func (c *counts) snapshot() Counts {
	s := Counts{Written: c.written.Load(), Rejected: c.rejected.Load(), Unknown: c.unknown.Load(), Resent: c.resent.Load()}
	s.Received = c.received.Load() // last, so that it covers the outcomes above
	s.Waiting = s.Received - s.Written - s.Rejected - s.Unknown
	return s
}

func (c *counts) add(s Counts) {
	c.received.Add(s.Received)
	c.written.Add(s.Written)
	c.rejected.Add(s.Rejected)
	c.unknown.Add(s.Unknown)
	c.resent.Add(s.Resent)
}
