// Package demo runs Kafka clusters inside the process, to try kproxy on. They
// speak the real protocol and keep their records in memory.
package demo

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitions is the partition count of every topic.
const Partitions = 12

// Cluster is one embedded cluster.
type Cluster struct {
	name   string
	topics []string
	kafka  *kfake.Cluster
}

// Landing is a record that a cluster has stored.
type Landing struct {
	Cluster, Topic string
	Partition      int32
	Offset         int64
	Key, Value     []byte
}

// Start returns a running cluster on loopback that has the topics.
func Start(name string, brokers int, topics ...string) (*Cluster, error) {
	kafka, err := kfake.NewCluster(
		kfake.NumBrokers(brokers),
		kfake.ClusterID("demo-"+name),
		kfake.SeedTopics(Partitions, topics...),
		kfake.BrokerConfigs(map[string]string{"log.retention.bytes": "4194304"}),
	)
	if err != nil {
		return nil, fmt.Errorf("starting cluster %s: %w", name, err)
	}
	return &Cluster{name: name, topics: topics, kafka: kafka}, nil
}

// Brokers are the cluster's addresses.
func (c *Cluster) Brokers() []string { return c.kafka.ListenAddrs() }

// Close stops the cluster and forgets its records.
func (c *Cluster) Close() { c.kafka.Close() }

// Follow consumes the cluster until ctx ends, and calls landed for each record.
// Meanwhile it drops old records, or a flood would fill the memory.
func (c *Cluster) Follow(ctx context.Context, landed func(Landing)) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers()...), kgo.ConsumeTopics(c.topics...), kgo.FetchMaxWait(time.Second))
	if err != nil {
		return fmt.Errorf("following cluster %s: %w", c.name, err)
	}
	defer client.Close()
	var trimming sync.WaitGroup
	defer trimming.Wait()
	trimming.Go(func() { c.trim(ctx) })
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			landed(Landing{c.name, r.Topic, r.Partition, r.Offset, r.Key, r.Value})
		})
	}
	return nil
}

func (c *Cluster) trim(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.kafka.ApplyRetention()
		case <-ctx.Done():
			return
		}
	}
}
