package kafkain

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/kerr"

	"kproxy/internal/record"
)

const (
	// maxProducers bounds the pairs of producer and partition that are remembered.
	// One that is forgotten may start at any sequence, like one never seen.
	maxProducers = 1 << 16
	// keptAttempts is as many batches as a producer may have unanswered.
	keptAttempts = 5
	// gapFor is how long a missing batch is waited for. After that it must have
	// gone through another instance, and the producer is told to start afresh.
	gapFor = 10 * time.Second
)

type producerKey struct {
	id        int64
	topic     string
	partition int32
}

// producers keeps idempotent producers' batches from being written twice or out
// of order. Its state belongs to the listener, so it outlasts connections and switches.
type producers struct {
	mu     sync.Mutex
	states *lru.Cache[producerKey, *sequence]
}

func newProducers() *producers {
	states, _ := lru.New[producerKey, *sequence](maxProducers) // it fails only for a size below 1
	return &producers{states: states}
}

// sequence is what one producer has sent to one partition.
type sequence struct {
	mu       sync.Mutex
	epoch    int16
	next     int32      // the number that may be admitted now
	attempts []*attempt // in order, without gaps, ending at next
	older    int64      // how many records were written before those
	retry    *attempt   // the failed attempt that next is to repeat, if any
	gapSince time.Time  // set while later numbers come and next does not
}

// attempt is a batch that was admitted.
type attempt struct {
	first, count int32
	failed       atomic.Bool
	batch        atomic.Pointer[record.Batch] // until it is answered

	done    chan struct{}
	verdict verdict // these two are set before done is closed
	written int32   // how many records, from the first on, are in Kafka
}

func (a *attempt) isDone() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// lock returns a producer's state, locked.
func (ps *producers) lock(key producerKey, s stamp) *sequence {
	ps.mu.Lock()
	seq, known := ps.states.Get(key)
	if !known {
		seq = &sequence{epoch: s.epoch, next: s.sequence}
		ps.states.Add(key, seq)
	}
	ps.mu.Unlock()
	seq.mu.Lock()
	if s.epoch > seq.epoch {
		seq.epoch, seq.next, seq.attempts, seq.older, seq.retry, seq.gapSince = s.epoch, s.sequence, nil, 0, nil, time.Time{}
	}
	seq.review()
	return seq
}

// refused notes a batch that could not be admitted, so that the one after it
// does not pass for a producer's first.
func (ps *producers) refused(key producerKey, s stamp) {
	seq := ps.lock(key, s)
	defer seq.mu.Unlock()
	if s.epoch == seq.epoch && s.sequence == seq.next {
		seq.gapSince = time.Time{}
	}
}

// review goes back to the first attempt that failed. The router rejects those
// behind it. It also forgets attempts that the producer can no longer repeat.
func (seq *sequence) review() {
	if i := slices.IndexFunc(seq.attempts, func(a *attempt) bool { return a.isDone() && a.verdict.code != nil }); i >= 0 {
		seq.retry, seq.next, seq.attempts = seq.attempts[i], seq.attempts[i].first, seq.attempts[:i]
	}
	for len(seq.attempts) > keptAttempts && seq.attempts[0].isDone() && seq.attempts[0].verdict.code == nil {
		seq.older += int64(seq.attempts[0].count)
		seq.attempts = slices.Delete(seq.attempts, 0, 1)
	}
}

// submit admits a prepared batch, or joins it to the one that it repeats. It
// returns a function that waits until deadline for the verdict.
func (ps *producers) submit(key producerKey, s stamp, batch *record.Batch, sender *record.Sender, deadline time.Time) func() verdict {
	seq := ps.lock(key, s)
	defer seq.mu.Unlock()
	count := int32(len(batch.Records))
	if s.epoch == seq.epoch && s.sequence == seq.next {
		return seq.admit(batch, sender).waiter(deadline)
	}
	sender.Discard(batch)
	if i := slices.IndexFunc(seq.attempts, func(a *attempt) bool { return a.first == s.sequence && a.count == count }); i >= 0 && s.epoch == seq.epoch {
		return seq.attempts[i].waiter(deadline)
	}
	v := seq.judge(s, count)
	if v.code != nil && v.code.Code != kerr.DuplicateSequenceNumber.Code {
		code := record.BadRequest
		if v.code.Retriable {
			code = record.Unavailable
		}
		sender.Reject(key.topic, int(count), record.Errorf(code, "%s", v.message))
	}
	return func() verdict { return v }
}

// judge answers a batch that is neither next nor a repeat of a recent one.
func (seq *sequence) judge(s stamp, count int32) verdict {
	oldest := seq.next
	if len(seq.attempts) > 0 {
		oldest = seq.attempts[0].first
	}
	const half = math.MaxInt32 / 2 // sequences wrap
	ahead, behind := (s.sequence-seq.next)&math.MaxInt32, (oldest-s.sequence)&math.MaxInt32
	if ahead < half && s.epoch == seq.epoch && seq.gapSince.IsZero() {
		seq.gapSince = time.Now()
	}
	switch {
	case s.epoch < seq.epoch:
		return refusal(kerr.InvalidProducerEpoch, "the producer has a newer epoch")
	case behind >= count && int64(behind) <= min(seq.older, half):
		return refusal(kerr.DuplicateSequenceNumber, "the batch has already been written")
	case ahead < half && time.Since(seq.gapSince) < gapFor:
		return refusal(kerr.NotEnoughReplicas, "an earlier batch of this producer has to be sent again first")
	}
	return refusal(kerr.OutOfOrderSequenceNumber, "the batch does not follow those that this kproxy has seen of the producer")
}

// admit submits the batch that is next. The lock is what makes the order of
// submission that of the numbers, whichever connections they came on.
func (seq *sequence) admit(batch *record.Batch, sender *record.Sender) *attempt {
	a := &attempt{first: seq.next, count: int32(len(batch.Records)), done: make(chan struct{})}
	// The Kafka client may have split the failed attempt, and written a part.
	if r := seq.retry; r != nil && r.first == a.first && r.count == a.count && r.written > 0 {
		a.written = r.written
		batch.DropFirst(int(r.written))
	}
	batch.Sequence = &record.Sequence{Failed: &a.failed}
	if n := len(seq.attempts); n > 0 {
		batch.Sequence.EarlierFailed = &seq.attempts[n-1].failed
	}
	batch.OnAnswer = a.finish
	seq.attempts, seq.next, seq.retry, seq.gapSince = append(seq.attempts, a), (a.first+a.count)&math.MaxInt32, nil, time.Time{}
	a.batch.Store(batch)
	sender.Submit(batch)
	return a
}

// finish takes the batch's results, whether or not a request still waits for them.
func (a *attempt) finish(batch *record.Batch) {
	if a.verdict = verdictOfBatch(batch.Results); a.written > 0 {
		if a.verdict.offset = -1; a.verdict.code != nil && a.verdict.code.Retriable {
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

func (a *attempt) waiter(deadline time.Time) func() verdict {
	return func() verdict {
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
		return refusal(kerr.RequestTimedOut, "timeout: the broker has not acknowledged the batch yet; sending it again will not duplicate it")
	}
}
