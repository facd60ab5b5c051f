package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	topic      = "bench"
	topicCount = 8
	partitions = 12
	brokerFlag = "broker"
)

// topics are those of the broker. Most benchmarks use only the first.
func topics() []string {
	names := []string{topic}
	for i := 1; i < topicCount; i++ {
		names = append(names, fmt.Sprint(topic, "-", i))
	}
	return names
}

// serveBroker runs kfake until ctx ends. It checks sequences and advances
// offsets but stores nothing, so that its own growth does not set the pace.
func serveBroker(ctx context.Context, address string) error {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	cluster, err := kfake.NewCluster(kfake.Ports(int(at.Port())), kfake.SeedTopics(partitions, topics()...), kfake.BlackholeProduce())
	if err != nil {
		return err
	}
	defer cluster.Close()
	<-ctx.Done()
	return nil
}

// broker is serveBroker in a process of its own, so that it shares neither a
// scheduler nor a garbage collector with the sender.
type broker struct {
	process *process
	admin   *kadm.Client
}

func startBroker(ctx context.Context, address string) (*broker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p, err := startProcess(ctx, accepting(address), self, "-"+brokerFlag, address)
	if err != nil {
		return nil, err
	}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(address))
	if err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return &broker{p, admin}, nil
}

// holds fails unless the topics' end offsets add up to exactly want.
func (b *broker) holds(ctx context.Context, want int64) error {
	offsets, err := b.admin.ListEndOffsets(ctx, topics()...)
	if err == nil {
		err = offsets.Error()
	}
	if err != nil {
		return fmt.Errorf("%w: reading end offsets: %w", errHopeless, err)
	}
	var got int64
	offsets.Each(func(o kadm.ListedOffset) { got += o.Offset })
	switch {
	case got < want:
		return fmt.Errorf("the broker has %d of %d records", got, want)
	case got > want:
		return fmt.Errorf("%w: the broker has %d records, and only %d were sent", errHopeless, got, want)
	}
	return nil
}

func (b *broker) stop() error {
	b.admin.Close()
	return b.process.stop()
}
