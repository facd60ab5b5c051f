// Package producer owns one cluster's producing Kafka clients. It is handed
// only records that can go now, and reports what became of each.
package producer

import (
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"kproxy/internal/kafka"
	"kproxy/internal/record"
)

// Options describe how to produce to a cluster.
type Options struct {
	Cluster     kafka.Cluster
	Compression string // none, gzip, snappy, lz4 or zstd
	Idempotent  bool
	// OnTrouble is called when a broker cannot be reached. It must not block.
	OnTrouble func()
	Log       *zap.Logger
}

// Producer opens streams to the topics of one cluster.
//
// Usually all streams share one client. But a client cannot start afresh with
// a topic: it fixes the batch size at first use, fails for good once the topic
// is re-created, and after a purge can report success for a record that was
// never stored. So a topic's second stream gets a new client, which later
// streams share. Open streams stay on theirs, which keeps their order, and a
// client is closed with its last stream.
type Producer struct {
	slots    record.Slabs[slot]
	dataLoss atomic.Int64
	tasks    sync.WaitGroup

	mu      sync.Mutex
	opts    Options
	current *client
	clients map[*client]struct{}
}

// New returns a producer. It connects when the first stream is opened.
func New(opts Options) *Producer {
	return &Producer{opts: opts, clients: map[*client]struct{}{}}
}

// Open starts a stream to a topic that the cluster is known to have: a client
// asks about every name that it was ever given, for ever. No Kafka batch will
// exceed batchBytes. notify is called, and must not block, when the stream gets
// ready, learns of partitions, fails or dies.
func (p *Producer) Open(topic string, batchBytes int32, notify func()) (*Stream, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.current; c == nil || c.spoiled.Load() || c.outdated.Load() || c.stream(topic) != nil {
		fresh, err := newClient(p)
		if err != nil {
			return nil, err
		}
		p.current, p.clients[fresh] = fresh, struct{}{}
		if c != nil && c.open == 0 {
			p.closeClient(c)
		}
	}
	s := newStream(p.current, topic, batchBytes, notify)
	p.current.open++
	p.current.streams.Store(topic, s)
	p.tasks.Go(s.prepare)
	return s, nil
}

func (p *Producer) closeStream(s *Stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := s.client
	if c.open--; c.open == 0 {
		p.closeClient(c)
		return
	}
	// Safe only because this client is never given the topic again.
	p.tasks.Go(func() { c.kgo.PurgeTopicsFromProducing(s.topic) })
}

func (p *Producer) closeClient(c *client) {
	if _, open := p.clients[c]; !open {
		return
	}
	delete(p.clients, c)
	if p.current == c {
		p.current = nil
	}
	c.cancel()
	// Not waited for here: the caller may hold a lock that promises need.
	p.tasks.Go(c.kgo.Close)
}

// Reconfigure gives later streams other options. Those that are open carry on,
// and report that they are outdated.
func (p *Producer) Reconfigure(opts Options) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.opts = opts
	for c := range p.clients {
		c.outdated.Store(true)
	}
}

// Reset closes every client. All streams die, and what they had in flight
// fails soon afterwards. It does not block, and new streams can be opened.
func (p *Producer) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.clients {
		p.closeClient(c)
	}
}

// Close is Reset, and waits for the clients to close. Flights may land after
// it returns. No stream may be opened or closed from then on.
func (p *Producer) Close() {
	p.Reset()
	p.tasks.Wait()
}

// DataLossEvents counts the times that a broker had lost this producer's
// state. Records may have been lost or written twice there.
func (p *Producer) DataLossEvents() int64 { return p.dataLoss.Load() }
