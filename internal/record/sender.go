package record

import "time"

// Sender is how one connection or request hands records to a sink. Its methods
// block while there is no room, which is what stops a listener from reading.
// One goroutine uses it at a time.
type Sender struct {
	origin   Origin
	permit   Permit // nil allows everything
	sink     Sink
	budget   *Budget
	account  account
	overdraw bool
	timeout  time.Duration
	waited   time.Duration // the part of timeout that was spent waiting for room
}

// Permit is what a sender is allowed.
type Permit interface {
	// Check returns why the sender may not use a topic, or nil.
	Check(topic string) *Error
	// Take counts n records against a rate. A patient sender is told how long to
	// wait; any other may be refused.
	Take(n int, patient bool) (time.Duration, *Error)
}

// NewSender returns a sender whose requests are answered within replyTimeout.
// If the origin takes no replies there is no timeout, and nothing fails for
// lack of room.
func NewSender(sink Sink, budget *Budget, from Origin, replyTimeout time.Duration) *Sender {
	s := &Sender{origin: from, sink: sink, budget: budget, timeout: replyTimeout}
	s.account.budget = budget
	s.account.settled = make(chan struct{}, 1)
	return s
}

// Begin starts the reply timeout afresh, for a connection's next request.
func (s *Sender) Begin() { s.waited = 0 }

// BeginWithin is Begin for a request that has a timeout of its own.
func (s *Sender) BeginWithin(timeout time.Duration) { s.timeout, s.waited = timeout, 0 }

// SetReplies is for a protocol in which each request chooses whether it takes a reply.
func (s *Sender) SetReplies(replies bool) { s.origin.Replies = replies }

// Restrict makes the sender ask p before each batch.
func (s *Sender) Restrict(p Permit) { s.permit = p }

// Overdraw makes the sender take memory without ever waiting. It is for records
// that fitted the budget before a restart.
func (s *Sender) Overdraw() { s.overdraw = true }

// patiently runs wait, which gives up when its channel fires, against what is
// left of the reply timeout.
func (s *Sender) patiently(wait func(giveUp <-chan time.Time) bool) bool {
	if !s.origin.Replies {
		return wait(nil)
	}
	start := time.Now()
	timer := time.NewTimer(s.timeout - s.waited)
	defer timer.Stop()
	ok := wait(timer.C)
	s.waited += time.Since(start)
	return ok
}

func (s *Sender) reserve(n int64) *Error {
	if s.overdraw {
		s.budget.used.Add(n)
		return nil
	}
	if s.account.try(n) || s.patiently(func(giveUp <-chan time.Time) bool { return s.account.await(n, giveUp) }) {
		return nil
	}
	return Errorf(Overloaded, "no room in the buffer within %v", s.timeout)
}

// Admit refuses a topic that the sender may not use, and blocks while the sink
// has no room for it. Send does so too;
// a listener that knows the topic calls Admit before it reads.
func (s *Sender) Admit(topic string) *Error {
	if s.permit != nil {
		if err := s.permit.Check(topic); err != nil {
			return err
		}
	}
	room := s.sink.Crowded(topic, s.origin.Replies)
	if room == nil || s.overdraw {
		return nil
	}
	admitted := s.patiently(func(giveUp <-chan time.Time) bool {
		for ; room != nil; room = s.sink.Crowded(topic, s.origin.Replies) {
			select {
			case <-room:
			case <-s.budget.lifted:
				return true
			case <-giveUp:
				return false
			}
		}
		return true
	})
	if !admitted {
		return Errorf(Overloaded, "topic %q has used its share of the buffer or the spool; 'kproxy status' says what it waits for", topic)
	}
	return nil
}

// Hold charges n bytes that the listener is about to fill with input.
func (s *Sender) Hold(n int) *Error {
	if err := s.reserve(int64(n)); err != nil {
		return err
	}
	s.account.held += int64(n)
	return nil
}

// Unhold returns bytes that Hold charged.
func (s *Sender) Unhold(n int) {
	s.account.held -= int64(n)
	s.budget.free(int64(n))
	if s.account.held == 0 {
		s.account.endOverdraft()
	}
}

// Buffer returns at least n bytes to read into, charged until Recycle.
func (s *Sender) Buffer(n int) ([]byte, *Error) {
	n = slabCap(n)
	if err := s.Hold(n); err != nil {
		return nil, err
	}
	return s.budget.bytes.Get(n), nil
}

// SpareBuffer is Buffer for memory that would only add speed. It returns nil
// rather than wait.
func (s *Sender) SpareBuffer(n int) []byte {
	n = slabCap(n)
	if !s.account.tryShare(int64(n)) {
		return nil
	}
	s.account.held += int64(n)
	return s.budget.bytes.Get(n)
}

// Recycle takes back the result of Buffer or SpareBuffer.
func (s *Sender) Recycle(buf []byte) {
	s.Unhold(cap(buf))
	s.budget.bytes.Put(buf)
}

// Send copies records into a batch and submits it. If the origin takes
// replies, the caller must Wait for the batch and Release it; otherwise the
// batch is nil. With an error, nothing was submitted and all are counted as
// rejected. For whole, see Batch.Whole.
func (s *Sender) Send(topic string, records []Record, whole bool) (*Batch, *Error) {
	b, err := s.Prepare(topic, records)
	if err != nil {
		s.Reject(topic, len(records), err)
		return nil, err
	}
	b.Whole = whole
	if s.Submit(b); !s.origin.Replies {
		return nil, nil
	}
	return b, nil
}

// Prepare is the half of Send that may block. It counts nothing. The caller
// must pass the batch to Submit or Discard.
func (s *Sender) Prepare(topic string, records []Record) (*Batch, *Error) {
	size, cost := measure(records)
	var err *Error
	if cost > s.budget.maxBatch() && len(records) > 1 && s.origin.Replies {
		err = Errorf(TooLarge, "%d records of %d bytes in all do not fit buffer_bytes; send fewer at a time", len(records), size)
	} else if err = s.Admit(topic); err == nil {
		err = s.pace(len(records))
	}
	if err == nil {
		err = s.reserve(cost)
	}
	if err != nil {
		return nil, err
	}
	s.account.submitted.Add(cost)
	b := &Batch{Origin: s.origin, Topic: topic, sender: s, cost: cost}
	b.fill(records, size)
	b.owners.Store(1)
	return b, nil
}

// pace keeps the sender within its rate.
func (s *Sender) pace(n int) *Error {
	if s.permit == nil {
		return nil
	}
	wait, err := s.permit.Take(n, !s.origin.Replies)
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-s.budget.lifted:
		}
	}
	return err
}

// Submit is the half of Send that does not block.
func (s *Sender) Submit(b *Batch) {
	if s.origin.Replies {
		b.owners.Add(1)
		b.answered = make(chan struct{})
		b.deadline = time.Now().Add(s.timeout - s.waited)
	}
	s.sink.Submit(b)
}

// Discard frees a batch that was prepared and will not be submitted.
func (s *Sender) Discard(b *Batch) { b.Release() }

// Reject counts n records that the listener refuses by itself. The topic may
// be empty or invalid.
func (s *Sender) Reject(topic string, n int, why *Error) {
	s.sink.Reject(s.origin, topic, n, why)
}
