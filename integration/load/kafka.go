package load

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"kproxy/integration/history"
	"kproxy/integration/sender"
)

// KafkaIdempotent is a current Kafka producer, which picks among that many partitions.
func KafkaIdempotent(partitions int32) Family {
	return kafkaFamily("kafka idempotent", history.Shape{Keys: keys, Headers: true, Partitions: partitions, ValueBytes: valueBytes})
}

// Kafka082 is a producer held to Kafka 0.8.2, with acks=1 and several requests in flight.
func Kafka082(partitions int32) Family {
	return kafkaFamily("kafka 0.8.2", history.Shape{Keys: keys, Partitions: partitions, ValueBytes: valueBytes},
		kgo.MaxVersions(kversion.V0_8_2()), kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()), kgo.MaxProduceRequestsInflightPerBroker(5))
}

// kafkaFamily's producers never retry: that would hide an error or a closed connection from the history.
func kafkaFamily(name string, shape history.Shape, opts ...kgo.Opt) Family {
	return Family{
		Name: name, Protocol: "kafka", Replies: true, MaxBatch: maxBatch, Shape: shape,
		Dial: func(addr, route string) (Client, error) {
			producer, err := kgo.NewClient(append([]kgo.Opt{
				kgo.SeedBrokers(addr), kgo.DefaultProduceTopic(route), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RecordRetries(0),
			}, opts...)...)
			if err != nil {
				return nil, err
			}
			ctx, cancel := context.WithCancel(context.Background())
			return &kafkaClient{producer, make(chan chan kgo.ProduceResult, 1<<16), ctx.Done(), cancel}, nil
		},
	}
}

type kafkaClient struct {
	producer *kgo.Client
	answers  chan chan kgo.ProduceResult // in the order sent; partitions are answered in any order
	closed   <-chan struct{}
	close    func()
}

func (c *kafkaClient) Send(records []kgo.Record) error {
	for _, r := range records {
		answer := make(chan kgo.ProduceResult, 1)
		select {
		case c.answers <- answer:
		case <-c.closed:
			return net.ErrClosed
		}
		c.producer.Produce(context.Background(), &r, func(r *kgo.Record, err error) { answer <- kgo.ProduceResult{Record: r, Err: err} })
	}
	return nil
}

func (c *kafkaClient) Receive() ([]sender.Result, error) {
	select {
	case <-c.closed:
		return nil, net.ErrClosed
	case answer, open := <-c.answers:
		if !open {
			return nil, io.EOF
		}
		result := <-answer // closing the producer fails what it holds
		if result.Err != nil {
			return nil, fmt.Errorf("partition %d: %w", result.Record.Partition, result.Err)
		}
		return []sender.Result{{Outcome: "written", Partition: result.Record.Partition, Offset: result.Record.Offset}}, nil
	}
}

func (c *kafkaClient) CloseWrite() error {
	close(c.answers)
	return nil
}

func (c *kafkaClient) Close() error {
	c.close()
	c.producer.Close()
	return nil
}
