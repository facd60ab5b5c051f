package integration

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"kproxy/integration/cluster"
	"kproxy/integration/sender"
)

func TestRecordsAreStoredByteForByte(t *testing.T) {
	t.Parallel()
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	records := []sender.Record{
		{Key: nil, Value: nil},
		{Key: nil, Value: []byte{}},
		{Key: []byte{}, Value: nil},
		{Key: []byte{}, Value: []byte{}},
		{Key: []byte("null"), Value: []byte("null")},
		{Key: everyByte, Value: everyByte},
		{Key: []byte("\ufeffk\r\n"), Value: []byte("\ufeff{ \"a\" : 1.0 }\r\n\x00")},
		{Value: bytes.Repeat(everyByte, 3000)},
		{Value: []byte("placed"), Key: []byte("order-7"), Partition: new(int32(4))},
		{Value: []byte("dated"), Timestamp: time.Now().Add(-time.Minute)},
		{Value: []byte("headers"), Headers: []sender.Header{
			{Name: "z", Value: []byte("first")},
			{Name: "Trace-ID", Value: []byte("a:b é")},
			{Name: "z", Value: []byte("again")},
			{Name: "empty", Value: []byte{}},
		}},
	}
	objectsOnly := sender.Record{Value: []byte("more headers"), Headers: []sender.Header{
		{Name: "null", Value: nil},
		{Name: "binary", Value: everyByte},
	}}

	for name, records := range map[string][]sender.Record{
		"http":  records,
		"batch": append(slices.Clip(records), objectsOnly),
		"jsonl": append(slices.Clip(records), objectsOnly),
	} {
		t.Run(name, func(t *testing.T) {
			c := oldCluster(t)
			topic := c.CreateTopic(t, cluster.TopicSpec{Partitions: 12})
			p := setup{cluster: c}.serve(t)
			results := ways[name](t, p, topic, records)
			p.Stop(t)
			wantStored(t, topic.Read(t), records, results)
			for i, r := range records {
				want := results[i].Partition
				if r.Partition != nil {
					want = *r.Partition
				} else if r.Key != nil {
					want = hashed(r.Key, 12)
				}
				if got := results[i].Partition; got != want {
					t.Errorf("key %q is on partition %d, want %d", r.Key, got, want)
				}
			}
		})
	}

	t.Run("lines", func(t *testing.T) {
		c := oldCluster(t)
		topic := c.CreateTopic(t, cluster.TopicSpec{Partitions: 1})
		p := setup{cluster: c, lines: []string{topic.Name}}.serve(t)
		records := []sender.Record{
			{Key: nil, Value: []byte(" no key ")},
			{Key: []byte{}, Value: []byte("empty key")},
			{Key: []byte("empty value"), Value: []byte{}},
			{Key: []byte("\xff\x00"), Value: bytes.ReplaceAll(everyByte, []byte("\n"), nil)},
		}
		ways["lines"](t, p, topic, records)
		p.Stop(t)
		wantStored(t, topic.Read(t), records, inTurn(topic, len(records)))
	})
}

// inTurn gives the results that n records would have if they were the first of a topic with one partition.
func inTurn(topic cluster.Topic, n int) []sender.Result {
	results := make([]sender.Result, n)
	for i := range results {
		results[i] = sender.Result{Outcome: "written", Topic: topic.Name, Offset: int64(i)}
	}
	return results
}

func TestEachCompressionCodecReachesTheLog(t *testing.T) {
	t.Parallel()
	// A codec's index is its number in Kafka's record batches.
	for number, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) {
			c := oldCluster(t)
			topic := c.CreateTopic(t, cluster.TopicSpec{Partitions: 1})
			p := setup{cluster: c, compression: codec}.serve(t)
			// Even a batch of one of these shrinks, so the client has no reason to send any uncompressed.
			records := numbered(0, 100, bytes.Repeat([]byte("key "), 200))
			results := ways["batch"](t, p, topic, records)
			p.Stop(t)

			stored := topic.Read(t)
			wantStored(t, stored, records, results)
			for _, r := range stored {
				if got := int(r.Attrs.CompressionType()); got != number {
					t.Fatalf("offset %d is stored with codec %d, want %d", r.Offset, got, number)
				}
			}
		})
	}
}
