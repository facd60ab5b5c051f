package producer

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"kproxy/internal/record"
)

// Flight is records of one batch that are handed to the client together.
type Flight struct {
	stream *Stream
	slots  []slot
	now    time.Time
	left   int // only promises touch it, and kgo runs them one at a time
	landed func(*Flight)
}

// slot is one record in flight. It poses as the record's context, which is how
// one promise function serves all records without a closure for each.
type slot struct {
	record    kgo.Record
	flight    *Flight
	lane      *Lane
	err       error
	index     int32
	partition int32
	diverted  bool        // sent to no partition, only to get its promise in turn
	buffered  atomic.Bool // the client put it in its partition's buffer
	finished  atomic.Bool
	collected bool
}

func (*slot) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*slot) Done() <-chan struct{}       { return nil }
func (*slot) Err() error                  { return nil }
func (*slot) Value(any) any               { return nil }

// Ack is the client's last word on a record. With an error the record may
// still have been written: brokers and kgo return errors for such records.
type Ack struct {
	Index     int // as given to Add
	Partition int32
	Offset    int64
	Err       error
}

// NewFlight returns a flight with room for n records, which get the timestamp
// now unless they have one.
func (s *Stream) NewFlight(n int, now time.Time) *Flight {
	return &Flight{stream: s, slots: s.client.producer.slots.Get(n)[:0], now: now}
}

// Add puts r on the flight. Its bytes are not copied, and must stay as they are
// until the flight has landed.
func (f *Flight) Add(index int, partition int32, r *record.Record) {
	f.slots = f.slots[:len(f.slots)+1]
	s := &f.slots[len(f.slots)-1]
	*s = slot{flight: f, lane: f.stream.lanes[partition], index: int32(index), partition: partition}
	s.lane.handed++
	to := &s.record
	to.Key, to.Value, to.Topic, to.Partition, to.Context, to.Timestamp = r.Key, r.Value, f.stream.topic, partition, s, f.now
	if r.Timestamp != record.NoTimestamp {
		to.Timestamp = time.UnixMilli(r.Timestamp)
	}
	if len(r.Headers) > 0 {
		to.Headers = make([]kgo.RecordHeader, len(r.Headers))
		for i, h := range r.Headers {
			to.Headers[i] = kgo.RecordHeader{Key: h.Name, Value: h.Value}
		}
	}
}

// Launch hands the records, at least one, to the client without blocking.
// landed is called once it has finished with them all. That is on the goroutine
// which reports for the whole client, so it must not wait for I/O or produce.
// The flight must not be released before Launch has returned.
func (f *Flight) Launch(landed func(*Flight)) {
	slots, client := f.slots, f.stream.client.kgo
	f.left, f.landed = len(slots), landed
	for i := range slots {
		s := &slots[i]
		// kgo looks only at the context of a partition's first batch, so a record
		// behind one that is in flight would still be written.
		if s.lane.refused {
			s.diverted, s.record.Partition = true, -1
		}
		client.Produce(s.lane.ctx, &s.record, promise)
		if !s.buffered.Load() {
			// The promise will say why, but too late to stop the next record.
			s.lane.refused = true
			s.lane.fail(errNotBuffered)
		}
	}
}

var errNotBuffered = errors.New("the Kafka client refused a record of this partition")

// OnProduceRecordPartitioned implements kgo.HookProduceRecordPartitioned. For a
// topic that it has loaded, kgo calls it within Produce, unless it refuses the record.
func (*client) OnProduceRecordPartitioned(r *kgo.Record, _ int32) {
	if s, ok := r.Context.(*slot); ok {
		s.buffered.Store(true)
	}
}

func promise(r *kgo.Record, err error) {
	s, _ := r.Context.(*slot)
	f, lane := s.flight, s.lane
	if err != nil {
		lane.fail(err)
		if s.err = err; s.diverted || errors.Is(err, context.Canceled) {
			s.err = lane.Failure() // the first error, not the cancellation that followed it
		}
	}
	s.finished.Store(true)
	lane.finished.Add(1)
	if f.left--; f.left == 0 {
		f.landed(f)
	}
}

// Collect yields the acks that have come since it was last called. It may be
// used before the flight has landed, by one caller at a time.
func (f *Flight) Collect() iter.Seq[Ack] {
	return func(yield func(Ack) bool) {
		for i := range f.slots {
			s := &f.slots[i]
			if s.collected || !s.finished.Load() {
				continue
			}
			s.collected = true
			if !yield(Ack{int(s.index), s.partition, s.record.Offset, s.err}) {
				return
			}
		}
	}
}

// Release recycles a flight that has landed.
func (f *Flight) Release() {
	f.stream.client.producer.slots.Put(f.slots)
	f.slots = nil
}

// RecordsFault reports whether err blames the contents of a Kafka batch, so
// that sending the same records again would fail again.
func RecordsFault(err error) bool {
	for _, fault := range []error{kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.CorruptMessage} {
		if errors.Is(err, fault) {
			return true
		}
	}
	return false
}
