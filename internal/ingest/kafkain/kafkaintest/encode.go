// Package kafkaintest plays a Kafka producer of any age, request by request, for tests.
package kafkaintest

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kproxy/internal/record"
)

// Codec is a way to compress records.
type Codec struct {
	Name     string
	ID       int8
	Compress func([]byte) []byte
}

// The codecs, in each framing that producers use.
var (
	None   = Codec{"none", 0, func(p []byte) []byte { return p }}
	Gzip   = Codec{"gzip", 1, streamed(gzip.NewWriter)}
	Snappy = Codec{"raw snappy", 2, func(p []byte) []byte { return snappy.Encode(nil, p) }}
	Xerial = Codec{"xerial snappy", 2, func(p []byte) []byte { return xerial.Encode(nil, p) }}
	LZ4    = Codec{"lz4", 3, streamed(func(w io.Writer) *lz4.Writer {
		z := lz4.NewWriter(w)
		_ = z.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
		return z
	})}
	Zstd = Codec{"zstd", 4, streamed(func(w io.Writer) *zstd.Encoder {
		z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<17))
		return z
	})}
	Codecs = []Codec{None, Gzip, Snappy, Xerial, LZ4, Zstd}
)

func streamed[W io.WriteCloser](open func(io.Writer) W) func([]byte) []byte {
	return func(p []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		_, _ = w.Write(p) // a buffer takes everything
		w.Close()
		return out.Bytes()
	}
}

// Raw passes data off as the output of a codec.
func Raw(codec Codec, data []byte) Codec {
	return Codec{codec.Name, codec.ID, func([]byte) []byte { return data }}
}

// Values returns records with those values, and nothing else.
func Values(values ...string) (records []record.Record) {
	for _, v := range values {
		records = append(records, record.New(nil, []byte(v)))
	}
	return records
}

// Encode writes records in a message format. In formats 0 and 1 every offset
// is 0, as from old producers.
func Encode(format int8, codec Codec, records []record.Record) []byte {
	if format == 2 {
		return Batch(codec, records, func(*kmsg.RecordBatch) {})
	}
	var set []byte
	for _, r := range records {
		set = append(set, Message(format, 0, r)...)
	}
	if codec.ID == 0 {
		return set
	}
	value := codec.Compress(set)
	if format == 0 && codec.ID == LZ4.ID {
		// Kafka before 0.10 hashed the frame's magic number into its header's checksum.
		value[6] = 0x1a
	}
	return Message(format, codec.ID, record.New(nil, value))
}

// Message writes one entry of format 0 or 1.
func Message(format, codec int8, r record.Record) []byte {
	out := append(make([]byte, 16), byte(format), byte(codec))
	if format == 1 {
		out = kbin.AppendInt64(out, r.Timestamp)
	}
	return seal(kbin.AppendNullableBytes(kbin.AppendNullableBytes(out, r.Key), r.Value))
}

// Batch writes a batch of format 2, after edit has had its way with it.
func Batch(codec Codec, records []record.Record, edit func(*kmsg.RecordBatch)) []byte {
	b := kmsg.RecordBatch{
		Magic: 2, Attributes: int16(codec.ID), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	for i, r := range records {
		if i == 0 {
			b.FirstTimestamp = r.Timestamp
		}
		out := kmsg.Record{TimestampDelta64: r.Timestamp - b.FirstTimestamp, OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			out.Headers = append(out.Headers, kmsg.Header{Key: h.Name, Value: h.Value})
		}
		b.Records = kbin.AppendVarintBytes(b.Records, out.AppendTo(nil)[1:]) // less a length of 0
	}
	b.Records = codec.Compress(b.Records)
	edit(&b)
	return seal(b.AppendTo(nil))
}

// Numbered writes a batch of an idempotent producer.
func Numbered(epoch int16, sequence int32, values ...string) []byte {
	return Batch(None, Values(values...), func(b *kmsg.RecordBatch) {
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = 7, epoch, sequence
	})
}

// seal sets an entry's length and checksum.
func seal(entry []byte) []byte {
	binary.BigEndian.PutUint32(entry[8:], uint32(len(entry)-12))
	switch {
	case entry[16] < 2:
		binary.BigEndian.PutUint32(entry[12:], crc32.ChecksumIEEE(entry[16:]))
	case len(entry) >= 21:
		binary.BigEndian.PutUint32(entry[17:], crc32.Checksum(entry[21:], crc32.MakeTable(crc32.Castagnoli)))
	}
	return entry
}

// Repair returns data with the right checksum in each entry. One whose length
// cannot be right takes the rest.
func Repair(data []byte) []byte {
	data = slices.Clone(data)
	for rest := data; len(rest) > 16; {
		size := 12 + int64(binary.BigEndian.Uint32(rest[8:]))
		if size <= 16 || size > int64(len(rest)) {
			size = int64(len(rest))
		}
		rest = rest[len(seal(rest[:size])):]
	}
	return data
}
