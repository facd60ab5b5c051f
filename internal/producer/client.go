package producer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/zap"

	"kproxy/internal/kafka"
)

// ErrNotIdempotent is why a cluster before Kafka 0.11 is refused.
var ErrNotIdempotent = errors.New("the cluster cannot take idempotent writes; set idempotent: false on it to accept possible duplicates")

// client is one kgo client and the streams that it has carried.
type client struct {
	producer *Producer
	opts     Options
	outdated atomic.Bool // the producer has newer options
	kgo      *kgo.Client
	ctx      context.Context // ends when the client is closed
	cancel   context.CancelFunc
	spoiled  atomic.Bool // it will never get a producer id
	streams  sync.Map    // topic to *Stream, closed ones too
	open     int         // guarded by the producer's lock
}

func newClient(p *Producer) (*client, error) {
	c := &client{producer: p, opts: p.opts}
	opts := []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(codec(c.opts.Compression)),
		kgo.ProducerBatchMaxBytesFn(c.batchBytes),
		// Batches form while requests are in flight. The default of 10 ms would
		// be added to every lone record.
		kgo.ProducerLinger(0),
		kgo.ProduceRequestTimeout(5 * time.Second),
		// This limit is client-wide: one stuck partition would block every topic.
		// kproxy's own budget bounds the memory. RecordDeliveryTimeout stays off
		// too: it does not bound a dead broker, and counts from the timestamp.
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.ProducerOnDataLossDetected(c.onDataLoss),
		kgo.WithLogger(failureWatch{c, kafka.Logger(c.opts.Log)}),
		kgo.WithHooks(c),
	}
	if !c.opts.Idempotent {
		// With more in flight, a retry would reorder.
		opts = append(opts, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(1))
	}
	var err error
	if c.kgo, err = c.opts.Cluster.NewClient(opts...); err != nil {
		return nil, fmt.Errorf("making a Kafka client: %w", err)
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

func codec(name string) kgo.CompressionCodec {
	switch name {
	case "gzip":
		return kgo.GzipCompression()
	case "snappy":
		return kgo.SnappyCompression()
	case "lz4":
		return kgo.Lz4Compression()
	case "zstd":
		return kgo.ZstdCompression()
	}
	return kgo.NoCompression()
}

func (c *client) stream(topic string) *Stream {
	stored, _ := c.streams.Load(topic)
	s, _ := stored.(*Stream)
	return s
}

func (c *client) batchBytes(topic string) int32 {
	if s := c.stream(topic); s != nil {
		return s.batchBytes
	}
	return 1 << 20 // kgo validates its options with the empty name
}

// handshake gets the producer id, and reports whether the cluster stores headers.
func (c *client) handshake(ctx context.Context) (headers bool, err error) {
	if !c.opts.Idempotent {
		resp, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c.kgo)
		if err != nil {
			return false, err
		}
		version, _ := kversion.FromApiVersionsResponse(resp).LookupMaxKeyVersion(kmsg.Produce.Int16())
		return version >= 3, nil
	}
	id, _, err := c.kgo.ProducerID(ctx)
	if err == nil && id < 0 { // kgo would carry on without idempotence, silently
		err = ErrNotIdempotent
	}
	return true, err
}

// Probe reports why the cluster would not take records from a producer with
// these options, whatever the topic. It writes nothing.
func Probe(ctx context.Context, opts Options) error {
	opts.OnTrouble = func() {}
	c, err := newClient(New(opts))
	if err != nil {
		return err
	}
	defer c.kgo.Close()
	defer c.cancel()
	_, err = c.handshake(ctx)
	return err
}

// onDataLoss reports what kgo recovers from silently.
func (c *client) onDataLoss(topic string, partition int32) {
	c.producer.dataLoss.Add(1)
	c.opts.Log.Error("a broker lost its producer state: records may be missing or duplicated",
		zap.String("topic", topic), zap.Int32("partition", partition))
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (c *client) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		c.opts.OnTrouble()
	}
}

// OnBrokerDisconnect implements kgo.HookBrokerDisconnect.
func (c *client) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) { c.opts.OnTrouble() }

// failureWatch closes a lane at the moment that kgo fails its partition.
//
// kgo fails all that it holds for the partition and then carries on with
// whatever comes next, while the promises that say so run later, on another
// goroutine. A record handed over in between would overtake those that are
// sent again. The only thing that kgo does before it moves on is to log, so
// that is where this listens. The router's order tests fail if the messages change.
type failureWatch struct {
	client *client
	next   kgo.Logger
}

func (failureWatch) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (w failureWatch) Log(level kgo.LogLevel, msg string, keyvals ...any) {
	if msg == "batch in a produce request failed" || logged[bool](keyvals, "will_fail") {
		if s := w.client.stream(logged[string](keyvals, "topic")); s != nil {
			s.failLane(logged[int32](keyvals, "partition"), logged[error](keyvals, "err"))
		}
	}
	if level <= w.next.Level() {
		w.next.Log(level, msg, keyvals...)
	}
}

func logged[T any](keyvals []any, key string) (value T) {
	for i := 0; i+1 < len(keyvals); i += 2 {
		if keyvals[i] == key {
			value, _ = keyvals[i+1].(T)
		}
	}
	return value
}
