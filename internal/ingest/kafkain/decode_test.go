package kafkain

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	it "kproxy/internal/ingest/ingesttest"
	kt "kproxy/internal/ingest/kafkain/kafkaintest"
	"kproxy/internal/kafkawire"
	"kproxy/internal/record"
)

// refused requires that data is refused with a code, and returns what it was charged.
func refused(t *testing.T, c *kafkawire.Decompressor, what string, data []byte, code *kerr.Error) (peak int) {
	t.Helper()
	records, peak, f := decodeAll(t, c, data)
	if f == nil {
		t.Errorf("%s: taken as %d records", what, len(records))
	} else if f.code != code.Code {
		t.Errorf("%s: got %s (%s), want %s", what, kt.ErrorName(f.code), f.message, code.Message)
	}
	return peak
}

func TestRecordsThatOutgrowTheFirstBuffer(t *testing.T) {
	var c kafkawire.Decompressor
	want := kt.Values(strings.Repeat("a", 150_000), "b", strings.Repeat("c", 70_000))
	for format := range int8(3) {
		for _, codec := range kt.Codecs {
			data := kt.Encode(format, codec, want)
			got, _, f := decodeAll(t, &c, slices.Concat(data, data))
			if f != nil {
				t.Fatalf("format %d, %s: %v", format, codec.Name, f.why)
			}
			it.Equal(t, describe(got), describe(slices.Concat(want, want))...)
		}
	}
}

func TestJoinedXerialStreams(t *testing.T) {
	stream := func(value string) []byte { return kt.Xerial.Compress(kt.Encode(0, kt.None, kt.Values(value))) }
	got, _, _ := decodeAll(t, new(kafkawire.Decompressor), kt.Encode(0, kt.Raw(kt.Xerial, slices.Concat(stream("a"), stream("b"))), nil))
	it.Equal(t, describe(got), describe(kt.Values("a", "b"))...)
}

func TestDamageIsNeverTakenForFewerRecords(t *testing.T) {
	var c kafkawire.Decompressor
	for format := range int8(3) {
		cutShort := kerr.CorruptMessage
		if format == 2 {
			cutShort = kerr.InvalidRecord
		}
		for _, codec := range kt.Codecs {
			whole := kt.Encode(format, codec, sample(format))
			refused(t, &c, codec.Name+", truncated", whole[:len(whole)-1], cutShort)
			refused(t, &c, codec.Name+", with a tail", slices.Concat(whole, whole[:14]), kerr.CorruptMessage)
			whole[len(whole)-1] ^= 1
			refused(t, &c, codec.Name+", with a wrong checksum", whole, kerr.CorruptMessage)
			if codec.ID == 0 {
				continue
			}
			inside := kt.Codec{ID: codec.ID, Compress: func(p []byte) []byte { return codec.Compress(p[:len(p)-1]) }}
			refused(t, &c, codec.Name+", truncated inside", kt.Encode(format, inside, sample(format)), cutShort)
			for cut := 1; cut <= 8; cut++ {
				stream := kt.Codec{ID: codec.ID, Compress: func(p []byte) []byte { p = codec.Compress(p); return p[:len(p)-cut] }}
				refused(t, &c, codec.Name+", a truncated stream", kt.Encode(format, stream, sample(format)), kerr.CorruptMessage)
			}
		}
	}
}

func TestBadBatches(t *testing.T) {
	edited := func(edit func(*kmsg.RecordBatch)) []byte { return kt.Batch(kt.None, kt.Values("a"), edit) }
	manyHeaders := kbin.AppendVarintBytes(nil, kbin.AppendVarint([]byte{0, 0, 0, 1, 1}, 1<<30))
	nullName := kbin.AppendVarintBytes(nil, []byte{0, 0, 0, 1, 1, 2, 1, 1})
	for _, c := range []struct {
		name string
		data []byte
		code *kerr.Error
	}{
		{"no records", nil, kerr.InvalidRecord},
		{"a declared count of records", edited(func(b *kmsg.RecordBatch) { b.NumRecords = 1 << 30 }), kerr.InvalidRecord},
		{"a declared count of headers", edited(func(b *kmsg.RecordBatch) { b.Records = manyHeaders }), kerr.InvalidRecord},
		{"a header with a null name", edited(func(b *kmsg.RecordBatch) { b.Records = nullName }), kerr.InvalidRecord},
		{"an unknown format", edited(func(b *kmsg.RecordBatch) { b.Magic = 3 }), kerr.CorruptMessage},
		{"an unknown codec", edited(func(b *kmsg.RecordBatch) { b.Attributes = 5 }), kerr.UnsupportedCompressionType},
		{"a transaction's batch", edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x10 }), kerr.TransactionalIDAuthorizationFailed},
		{"a control batch", edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), kerr.InvalidRecord},
		{"a time before 1970", edited(func(b *kmsg.RecordBatch) { b.FirstTimestamp = -2 }), kerr.InvalidTimestamp},
		{"two numbered batches", slices.Concat(kt.Numbered(0, 0, "a"), kt.Numbered(0, 1, "b")), kerr.InvalidRecord},
		{"compression within compression", kt.Message(1, kt.Gzip.ID, record.New(nil, kt.Gzip.Compress(kt.Encode(1, kt.Gzip, kt.Values("a"))))), kerr.CorruptMessage},
	} {
		if peak := refused(t, new(kafkawire.Decompressor), c.name, c.data, c.code); peak > 4096 {
			t.Errorf("%s took %d bytes", c.name, peak)
		}
	}
	refused(t, new(kafkawire.Decompressor), "too many records", kt.Encode(2, kt.Snappy, make([]record.Record, 10_001)), kerr.MessageTooLarge)
}

func TestABombTakesNoMoreThanTheLimit(t *testing.T) {
	for _, codec := range kt.Codecs[1:] {
		if peak := refused(t, new(kafkawire.Decompressor), codec.Name, kt.Encode(2, codec, kt.Values(strings.Repeat("x", 3*decodeLimit))), kerr.MessageTooLarge); peak > decodeLimit {
			t.Errorf("%s took %d bytes", codec.Name, peak)
		}
	}
}

func TestADeclaredSizeTakesNoMemory(t *testing.T) {
	snappy := func(size uint64) []byte { return append(binary.AppendUvarint(nil, size), 0, 'x') }
	frame := func(h zstd.Header) []byte {
		out, err := h.AppendTo(nil)
		it.Must(t, err)
		return append(out, 0x09, 0, 0, 'x') // a last block of one raw byte
	}
	for _, c := range []struct {
		name  string
		codec kt.Codec
		data  []byte
		code  *kerr.Error
	}{
		{"snappy past the limit", kt.Snappy, snappy(1 << 30), kerr.CorruptMessage},
		{"snappy within the limit", kt.Snappy, snappy(decodeLimit), kerr.CorruptMessage},
		{"a xerial chunk", kt.Xerial, kbin.AppendBytes(kt.Xerial.Compress(nil)[:16], snappy(1<<30)), kerr.CorruptMessage},
		{"zstd's content", kt.Zstd, frame(zstd.Header{WindowSize: 1 << 20, HasFCS: true, FrameContentSize: 1 << 30}), kerr.MessageTooLarge},
		{"zstd's window", kt.Zstd, frame(zstd.Header{WindowSize: 1 << 28}), kerr.InvalidRecord},
		{"an lz4 block", kt.LZ4, append(kt.LZ4.Compress(nil)[:7], 0, 0, 0, 0x40, 'x'), kerr.CorruptMessage},
	} {
		data, peak := kt.Encode(2, kt.Raw(c.codec, c.data), nil), 0
		if n := allocated(func() { peak = refused(t, new(kafkawire.Decompressor), c.name, data, c.code) }); peak > 4096 || n > decodeLimit {
			t.Errorf("%s was charged %d bytes, and allocated %d", c.name, peak, n)
		}
	}
}

func TestSmallCompressedMessagesShareBuffers(t *testing.T) {
	data := slices.Repeat(kt.Encode(0, kt.Snappy, kt.Values("a")), 1000)
	got, peak, _ := decodeAll(t, new(kafkawire.Decompressor), data)
	it.Equal(t, describe(got), slices.Repeat([]string{`t null="a"`}, 1000)...)
	if peak > 2*len(data) {
		t.Errorf("%d bytes of input were charged %d", len(data), peak)
	}
}
