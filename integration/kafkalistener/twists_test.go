package kafkalistener

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A twist makes one thing about a faultless request unusual.
type twist struct {
	name    string
	written int // The idempotent producer must first have written this many batches in its epoch.
	apply   func(*generator, *plan)
}

var twists = slices.Concat(requestTwists, sizeTwists(), timestampTwists(), sequenceTwists, damageTwists)

func (p *plan) withoutIdempotence() { p.stamp = noStamp }

var requestTwists = []twist{
	{name: "nothing unusual", apply: func(*generator, *plan) {}},
	{name: "one record", apply: func(_ *generator, p *plan) { p.records = p.records[:1] }},
	{name: "a null key", apply: func(g *generator, p *plan) { p.records[g.IntN(len(p.records))].Key = nil }},
	{name: "only null keys", apply: func(_ *generator, p *plan) {
		for i := range p.records {
			p.records[i].Key = nil
		}
	}},
	{name: "acks=0", apply: func(_ *generator, p *plan) { p.withoutIdempotence(); p.acks = 0 }},
	{name: "acks=0 and a null key", apply: func(_ *generator, p *plan) { p.withoutIdempotence(); p.acks, p.records[0].Key = 0, nil }},
	{name: "acks=1 and no time to wait", apply: func(g *generator, p *plan) { p.acks, p.timeout = 1, pick[int32](g, 0, 1) }},
	{name: "acks above 1", apply: func(g *generator, p *plan) { p.acks = pick[int16](g, 2, 3, math.MaxInt16) }},
	{name: "acks below -1", apply: func(_ *generator, p *plan) { p.acks = -2 }},
	{name: "a missing partition", apply: func(g *generator, p *plan) { p.partition = pick[int32](g, twinPartitions, math.MaxInt32) }},
	{name: "a negative partition", apply: func(g *generator, p *plan) { p.partition = pick[int32](g, -1, -2) }},
	{name: "a missing topic", apply: func(_ *generator, p *plan) { p.topic = "no-such-topic" }},
	{name: "an illegal topic", apply: func(g *generator, p *plan) { p.topic, p.trait = pick(g, "no such topic", ".."), illegalName }},
	{name: "an old format", apply: func(g *generator, p *plan) {
		p.withoutIdempotence()
		format := pick[int8](g, 0, 1)
		p.version, p.codec, p.trait, p.alone = pick(g, 0, 1, 2, p.version), p.codec%kgo.CodecLz4, oldFormat, true
		for i := range p.records {
			p.records[i].Headers = nil
		}
		p.payloads = [][]byte{p.encodeOld(format)}
		for i := range p.records {
			if format == 0 {
				p.records[i].Timestamp = recently
			}
		}
	}},
	{name: "two batches", apply: func(g *generator, p *plan) {
		p.withoutIdempotence()
		second := draft{stamp: noStamp, codec: p.codec, records: g.records(2)}
		p.payloads, p.trait, p.alone = [][]byte{append(p.encode(), second.encode()...)}, severalBatches, true
		p.records = append(p.records, second.records...)
	}},
	{name: "zstd before its version", apply: func(g *generator, p *plan) {
		p.codec, p.version, p.trait = kgo.CodecZstd, oldestVersion+int16(g.IntN(zstdVersion-oldestVersion)), earlyZstd
	}},
	{name: "a burst of small requests", apply: func(g *generator, p *plan) {
		p.withoutIdempotence()
		p.codec, p.records, p.alone = pick(g, kgo.CodecNone, p.codec), g.records(12), true
		for i := range p.records {
			p.payloads = append(p.payloads, draft{stamp: noStamp, codec: p.codec, records: p.records[i : i+1]}.encode())
		}
	}},
}

func sizeTwists() []twist {
	all := []twist{{name: "records that are within the limit only when compressed", apply: func(g *generator, p *plan) {
		p.codec = pick(g, kgo.CodecGzip, kgo.CodecLz4)
		p.records[0].Value = bytes.Repeat([]byte{'a'}, g.limit+100)
	}}}
	for _, excess := range []int{-1, 0, 1, 500} {
		all = append(all,
			twist{name: fmt.Sprintf("a batch of the limit%+d", excess), apply: func(g *generator, p *plan) { g.fill(p, g.limit+excess) }},
			twist{name: fmt.Sprintf("a lone record in a batch of the limit%+d", excess), apply: func(g *generator, p *plan) {
				p.records = p.records[:1]
				g.fill(p, g.limit+excess)
			}})
	}
	return all
}

func timestampTwists() (all []twist) {
	// A topic's limit is an hour ahead by default, and ten minutes each way where a test sets one.
	for _, minutes := range []int{-60 * 24 * 30, -11, -9, 9, 11, 59, 61} {
		all = append(all, twist{name: fmt.Sprintf("a timestamp %+d minutes from now", minutes), apply: func(g *generator, p *plan) {
			p.records[g.IntN(len(p.records))].Timestamp = time.Now().Add(time.Duration(minutes) * time.Minute).UnixMilli()
		}})
	}
	for _, timestamp := range []int64{-2, -1, 0, math.MaxInt64} {
		all = append(all, twist{name: fmt.Sprint("the timestamp ", timestamp), apply: func(_ *generator, p *plan) {
			for i := range p.records {
				p.records[i].Timestamp = timestamp
			}
		}})
	}
	return all
}

// sequenced gives a twist that starts from the idempotent producer's next batch.
func sequenced(name string, written int, apply func(*generator, *plan)) twist {
	return twist{name, written, func(g *generator, p *plan) {
		p.stamp, p.acks = g.producer.stamp, -1
		apply(g, p)
	}}
}

// repeat makes the plan a repeat of the batch that the producer wrote that many batches ago.
func (g *generator) repeat(p *plan, ago int) {
	p.draft, p.version, p.trait = g.producer.written[len(g.producer.written)-ago], max(p.version, zstdVersion), recentRepeat
}

var sequenceTwists = []twist{
	sequenced("a repeat of the last batch", 1, func(g *generator, p *plan) { g.repeat(p, 1) }),
	sequenced("a repeat of the fifth batch from the end", 5, func(g *generator, p *plan) { g.repeat(p, 5) }),
	sequenced("a repeat of the sixth batch from the end", 6, func(g *generator, p *plan) { g.repeat(p, 6); p.trait = oldRepeat }),
	sequenced("the last batch's sequences with other records", 1, func(g *generator, p *plan) {
		g.repeat(p, 1)
		p.records = g.records(len(p.records))
	}),
	sequenced("a batch that overlaps the last", 1, func(_ *generator, p *plan) { p.Sequence = (p.Sequence - 1) & math.MaxInt32 }),
	sequenced("a gap", 1, func(g *generator, p *plan) { p.Sequence, p.trait = p.Sequence+1+g.Int32N(9), afterGap }),
	sequenced("a newer epoch", 1, func(g *generator, p *plan) { p.Epoch, p.Sequence = p.Epoch+pick[int16](g, 1, 5), 0 }),
	sequenced("an older epoch", 1, func(_ *generator, p *plan) { p.Epoch-- }),
	sequenced("a newer epoch that does not start at 0", 1, func(_ *generator, p *plan) { p.Epoch++ }),
	sequenced("a new producer that does not start at 0", 0, func(g *generator, p *plan) {
		g.newProducer()
		p.stamp = stamp{g.producer.ID, 3, 1 + g.Int32N(1000)}
	}),
	sequenced("sequences that wrap around", 0, func(g *generator, p *plan) {
		g.newProducer()
		p.stamp = stamp{g.producer.ID, 1, math.MaxInt32}
	}),
	sequenced("the batch after that", 1, func(*generator, *plan) {}),
	sequenced("a producer id without a sequence", 0, func(_ *generator, p *plan) { p.Sequence, p.trait = -1, noSequence }),
}

func damagedBytes(name string, edit func([]byte) []byte) twist {
	return twist{name: name, apply: func(_ *generator, p *plan) { p.trait, p.editBytes = damaged, edit }}
}

// The damage of the next three has a valid checksum.

func damagedBatch(name string, edit func(*kmsg.RecordBatch)) twist {
	return twist{name: name, apply: func(_ *generator, p *plan) { p.trait, p.editBatch = damaged, edit }}
}

func damagedRecords(name string, edit func([]byte) []byte) twist {
	return twist{name: name, apply: func(_ *generator, p *plan) { p.trait, p.editPlain = damaged, edit }}
}

func damagedRecord(name string, edit func(*kmsg.Record)) twist {
	return twist{name: name, apply: func(_ *generator, p *plan) { p.trait, p.editRecord = damaged, edit }}
}

// as gives the twist with another trait.
func (tw twist) as(trait trait) twist {
	return twist{tw.name, tw.written, func(g *generator, p *plan) {
		tw.apply(g, p)
		p.trait = trait
	}}
}

func withLength(length uint32) func([]byte) []byte {
	return func(data []byte) []byte {
		binary.BigEndian.PutUint32(data[lengthAt:], length)
		return data
	}
}

var damageTwists = []twist{
	damagedBytes("a wrong checksum", func(data []byte) []byte { data[checksumAt]++; return data }),
	damagedBytes("a batch that is cut short", func(data []byte) []byte { return data[:len(data)-1] }),
	damagedBytes("a few bytes after the batch", func(data []byte) []byte { return append(data, 1, 2, 3) }).as(strayBytes),
	damagedBytes("no bytes", func([]byte) []byte { return []byte{} }),
	damagedBytes("a length below that of a header", withLength(5)),
	damagedBytes("a negative length", withLength(math.MaxUint32)),
	damagedBytes("an unknown format", func(data []byte) []byte { data[magicAt] = 3; return data }),

	damagedBatch("a count that is too high", func(b *kmsg.RecordBatch) { b.NumRecords++; b.LastOffsetDelta++ }),
	damagedBatch("a count that is too low", func(b *kmsg.RecordBatch) { b.NumRecords--; b.LastOffsetDelta-- }),
	damagedBatch("a huge count", func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1<<20, 1<<20-1 }),
	damagedBatch("a count of 0", func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }),
	damagedBatch("a last offset that is not the count's", func(b *kmsg.RecordBatch) { b.LastOffsetDelta++ }),
	damagedBatch("a first offset that is not 0", func(b *kmsg.RecordBatch) { b.FirstOffset = 7 }),
	damagedBatch("a leader epoch", func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = 7 }),
	damagedBatch("a wrong highest timestamp", func(b *kmsg.RecordBatch) { b.MaxTimestamp -= 60_000 }),
	damagedBatch("an unknown codec", func(b *kmsg.RecordBatch) { b.Attributes |= codecBits }).as(unknownCodec),
	damagedBatch("the mark of an append time", func(b *kmsg.RecordBatch) { b.Attributes |= appendTimeBit }),
	damagedBatch("the mark of a control batch", func(b *kmsg.RecordBatch) { b.Attributes |= controlBit }),
	damagedBatch("the mark of a transaction", func(b *kmsg.RecordBatch) { b.Attributes |= transactionalBit }),
	damagedBatch("the mark of a delete horizon", func(b *kmsg.RecordBatch) { b.Attributes |= deleteHorizonBit }),
	damagedBatch("compressed data that is cut short", func(b *kmsg.RecordBatch) { b.Records = b.Records[:len(b.Records)/2] }),
	damagedBatch("text in the place of records", func(b *kmsg.RecordBatch) { b.Records = []byte("these are not records") }),

	damagedRecords("a record that is cut short", func(plain []byte) []byte { return plain[:len(plain)-1] }),
	damagedRecords("a byte after the last record", func(plain []byte) []byte { return append(plain, 0) }),
	damagedRecords("a record of the wrong length", func(plain []byte) []byte { plain[0] ^= 2; return plain }),
	damagedRecords("a byte after a record's headers", func(plain []byte) []byte {
		length, n := binary.Varint(plain)
		end := n + int(length)
		return slices.Concat(binary.AppendVarint(nil, length+1), plain[n:end], []byte{0}, plain[end:])
	}),

	damagedRecord("a record with the wrong offset", func(r *kmsg.Record) { r.OffsetDelta += 3 }),
	damagedRecord("a record with attributes", func(r *kmsg.Record) { r.Attributes = 1 }),
	damagedRecord("a header whose name is not UTF-8", func(r *kmsg.Record) { r.Headers = []kmsg.Header{{Key: "\xff\xfe"}} }),
}
