package producer

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	kt "kproxy/internal/ingest/kafkain/kafkaintest"
	"kproxy/internal/kafkawire"
	"kproxy/internal/record"
)

func TestOnlyAWellFormedBatchIsCompressed(t *testing.T) {
	// Each field of the first record has one byte: its length, attributes, timestamp and offset, its key's length,
	// its value's length, its value, and its count of headers.
	const lengthAt, offsetAt, valueLengthAt, headersAt = 0, 3, 5, 7
	// withHeaders puts these bytes in the place of that count, and keeps the record's length true.
	withHeaders := func(encoded ...byte) func(*kmsg.RecordBatch) {
		return func(b *kmsg.RecordBatch) {
			b.Records[lengthAt] += 2 * byte(len(encoded)-1)
			b.Records = slices.Replace(b.Records, headersAt, headersAt+1, encoded...)
		}
	}
	cases := map[string]struct {
		damage func(*kmsg.RecordBatch)
		want   kafkawire.Codec
	}{
		"no damage":                        {func(*kmsg.RecordBatch) {}, kafkawire.CodecNamed("lz4")},
		"a record of the wrong length":     {func(b *kmsg.RecordBatch) { b.Records[lengthAt] ^= 2 }, kafkawire.Uncompressed},
		"a record with the wrong offset":   {func(b *kmsg.RecordBatch) { b.Records[offsetAt] = 6 }, kafkawire.Uncompressed},
		"a value that overruns its record": {func(b *kmsg.RecordBatch) { b.Records[valueLengthAt] = 10 }, kafkawire.Uncompressed},
		"a header with an empty name":      {withHeaders(2, 0, 1), kafkawire.CodecNamed("lz4")},
		"a header with a null name":        {withHeaders(2, 1, 1), kafkawire.Uncompressed},
		"a missing header":                 {withHeaders(2), kafkawire.Uncompressed},
		"a negative count of headers":      {withHeaders(1), kafkawire.Uncompressed},
		"a byte after the headers":         {withHeaders(0, 0), kafkawire.Uncompressed},
	}
	for name, c := range cases {
		records := []record.Record{record.New(nil, []byte("a")), record.New(nil, bytes.Repeat([]byte("b"), 1000))}
		it := newItem(Forward{Batch: &record.Encoded{Bytes: kt.Batch(kt.None, records, c.damage), Count: 2}})
		packed := packer{codec: kafkawire.CodecNamed("lz4")}.single(new(tools), it)
		if got := kafkawire.EntryOf(packed.bytes).Codec; got != c.want {
			t.Errorf("with %s, the codec is %v; want %v", name, got, c.want)
		}
	}
}
