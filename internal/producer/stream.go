package producer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Stream is the way to one topic through one client. Its owner calls its
// methods one at a time, and records go out in that order.
type Stream struct {
	client     *client
	topic      string
	batchBytes int32
	notify     func()
	ctx        context.Context // ends when the stream or its client is closed
	cancel     context.CancelFunc

	expected atomic.Int32
	grown    chan struct{}
	state    atomic.Pointer[State]

	mu    sync.Mutex // guards changes to lanes, and reads by others than the owner
	lanes []*Lane
}

// State is a snapshot of what a stream can take.
type State struct {
	// Connected says that the cluster has accepted the client as a producer.
	Connected bool
	// Partitions is how many the client knows of, 0 until it is ready. It would
	// fail a record for any other at once, and not even refresh its metadata.
	Partitions int32
	// Headers is false for clusters before Kafka 0.11, which drop them silently.
	Headers bool
	// Err is why the stream is not connected, if that is known.
	Err error
}

// Lane is one partition of a stream. After a failure it writes nothing more
// until it is reopened, so no record can overtake a failed one.
type Lane struct {
	// Never a sender's context: cancelling one fails everyone's records.
	ctx      context.Context
	fail     context.CancelCauseFunc
	handed   int64
	refused  bool // the client did not buffer one of its records
	finished atomic.Int64
}

// Failure is the error that closed the lane, or nil.
func (l *Lane) Failure() error { return context.Cause(l.ctx) }

// Progress counts the records that the client has finished with, and those
// that it still holds.
func (l *Lane) Progress() (finished, flying int64) {
	finished = l.finished.Load()
	return finished, l.handed - finished
}

func newLane() *Lane {
	l := &Lane{}
	l.ctx, l.fail = context.WithCancelCause(context.Background())
	return l
}

func newStream(c *client, topic string, batchBytes int32, notify func()) *Stream {
	s := &Stream{client: c, topic: topic, batchBytes: batchBytes, notify: notify, grown: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(c.ctx)
	s.state.Store(&State{})
	return s
}

// State returns what the stream can take now.
func (s *Stream) State() *State { return s.state.Load() }

// Dead reports whether the stream will never take a record again.
func (s *Stream) Dead() bool { return s.ctx.Err() != nil }

// Outdated reports whether the stream should be replaced once it has nothing in flight.
func (s *Stream) Outdated() bool { return s.client.outdated.Load() }

// Expect has the client learn of the first n partitions, of which the last
// has a leader, and look again at who leads them.
func (s *Stream) Expect(n int32) {
	s.mu.Lock()
	for len(s.lanes) < int(n) {
		s.lanes = append(s.lanes, newLane())
	}
	s.mu.Unlock()
	s.expected.Store(n)
	select {
	case s.grown <- struct{}{}:
	default:
	}
}

// RefreshLeaders has the client look again at who leads its partitions. It
// does not by itself while it waits for a frozen broker.
func (s *Stream) RefreshLeaders() { s.client.kgo.ForceMetadataRefresh() }

// Connect opens the connections that records for these brokers will use. Unlike
// the other methods, it may be called from any goroutine.
func (s *Stream) Connect(ctx context.Context, brokers []int32) error {
	// kgo does not stop waiting for a frozen broker when ctx ends.
	connected := make(chan error, 1)
	go func() { connected <- s.client.kgo.EnsureProduceConnectionIsOpen(ctx, brokers...) }()
	select {
	case err := <-connected:
		return err
	case <-ctx.Done():
		return fmt.Errorf("not all of brokers %v answer", brokers)
	}
}

// Lane returns a partition below State().Partitions.
func (s *Stream) Lane(partition int32) *Lane { return s.lanes[partition] }

// Reopen replaces a failed lane that has nothing left in flight.
func (s *Stream) Reopen(partition int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes[partition] = newLane()
}

func (s *Stream) failLane(partition int32, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if partition >= 0 && int(partition) < len(s.lanes) {
		s.lanes[partition].fail(err)
	}
}

// Close ends the stream. What it has in flight fails soon afterwards. It does
// not block, and must be called once.
func (s *Stream) Close() {
	s.cancel()
	s.client.producer.closeStream(s)
}

// prepare gets the client ready for the topic, and then follows its growth.
func (s *Stream) prepare() {
	defer s.notify()
	headers, ok := s.shakeHands()
	for ok {
		select {
		case <-s.grown:
			ok = s.learnPartitions(headers)
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Stream) shakeHands() (headers, ok bool) {
	for {
		headers, err := s.client.handshake(s.ctx)
		if err == nil {
			s.state.Store(&State{Connected: true, Headers: headers})
			s.notify()
			return headers, true
		}
		s.state.Store(&State{Err: err})
		s.notify()
		_, fromBroker := errors.AsType[*kerr.Error](err)
		if errors.Is(err, ErrNotIdempotent) || fromBroker && !kerr.IsRetriable(err) {
			// kgo keeps such an answer for good, so only a new client can notice
			// that access has been granted.
			s.client.spoiled.Store(true)
			s.pause(2 * time.Second)
			s.cancel()
		}
		if !s.pause(250 * time.Millisecond) {
			return false, false
		}
	}
}

func (s *Stream) learnPartitions(headers bool) bool {
	client := s.client.kgo
	for wait := time.Millisecond; ; wait = min(2*wait, 250*time.Millisecond) {
		n := s.expected.Load()
		if n <= s.State().Partitions {
			client.ForceMetadataRefresh()
			return true
		}
		if leader, _, _ := client.PartitionLeader(s.topic, n-1); leader >= 0 {
			s.state.Store(&State{Connected: true, Partitions: n, Headers: headers})
			s.notify()
			return true
		}
		if s.State().Partitions == 0 {
			// kgo loads only topics that it has been given a record for. One for
			// partition -1 does that, and can never be written.
			loaded := make(chan struct{})
			client.Produce(s.ctx, &kgo.Record{Topic: s.topic, Partition: -1}, func(*kgo.Record, error) { close(loaded) })
			<-loaded
			if leader, _, _ := client.PartitionLeader(s.topic, n-1); leader >= 0 {
				continue
			}
		}
		client.ForceMetadataRefresh()
		if !s.pause(wait) {
			return false
		}
	}
}

// pause sleeps, and reports whether the stream is still alive.
func (s *Stream) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.ctx.Done():
		return false
	}
}
