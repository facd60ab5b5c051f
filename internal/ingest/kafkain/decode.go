package kafkain

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kproxy/internal/kafkawire"
	"kproxy/internal/record"
)

// In every message format, an entry begins with an offset and the length of the
// rest, and has the format's number at the same place.
const (
	entryHeader = 8 + 4
	magicAt     = entryHeader + 4

	codecBits     = 0x07
	transactional = 0x10
	control       = 0x20

	// itemCost is the memory that a record or header takes until it is in a
	// batch, allowing for the growth of the slice that holds it.
	itemCost  = 256
	itemChunk = 1024
)

// memory is the budget that decoding is charged to. See record.Sender.
type memory interface {
	Hold(n int) *record.Error
	Unhold(n int)
	Buffer(n int) ([]byte, *record.Error)
	Recycle([]byte)
}

// uncharged is memory outside the budget.
type uncharged struct{}

func (uncharged) Hold(int) *record.Error               { return nil }
func (uncharged) Unhold(int)                           {}
func (uncharged) Buffer(n int) ([]byte, *record.Error) { return make([]byte, n), nil }
func (uncharged) Recycle([]byte)                       {}

// decoder reads the records of one partition, in message format 0, 1 or 2.
//
// It is not kgo's decoder, which was made for fetches: that silently drops
// records whose offsets repeat, a truncated tail and what will not decompress.
// Here offsets are ignored, and every byte has to belong to a record.
type decoder struct {
	codecs    *kafkawire.Decompressor
	memory    memory
	partition int32
	bytesLeft int // that may still be decompressed
	itemsLeft int // records and headers

	records []record.Record // they point into the input and buffers

	buffers [][]byte
	spare   []byte // the unused end of the last buffer
	items   int
	held    int
}

// free returns the memory that the records point into.
func (d *decoder) free() {
	for _, buffer := range d.buffers {
		d.memory.Recycle(buffer)
	}
	if d.held > 0 {
		d.memory.Unhold(d.held)
	}
}

func corrupt(format string, args ...any) *failure {
	return failedAs(kerr.CorruptMessage, format, args...)
}

// malformed is for a batch of format 2 that its producer has built wrongly. Clients retry after corrupt, and not after this.
func malformed(format string, args ...any) *failure {
	return failedAs(kerr.InvalidRecord, format, args...)
}

func (d *decoder) decode(data []byte) *failure {
	if f := d.entries(data, false); f != nil {
		return f
	}
	if len(d.records) == 0 {
		return malformed("the batch has no records")
	}
	return nil
}

// entries reads a message set or record batches. nested says that they were compressed.
func (d *decoder) entries(data []byte, nested bool) (f *failure) {
	for len(data) > 0 && f == nil {
		if len(data) <= magicAt {
			return corrupt("the batch ends within a header")
		}
		size := entryHeader + int64(binary.BigEndian.Uint32(data[8:]))
		if size <= magicAt || size > int64(len(data)) {
			kind := corrupt
			if data[magicAt] == 2 && size > magicAt && size <= entryHeader+math.MaxInt32 {
				kind = malformed
			}
			return kind("an entry declares %d bytes, and %d are left", size, len(data))
		}
		entry := data[:size]
		data = data[size:]
		switch {
		case entry[magicAt] <= 1:
			f = d.message(entry, nested)
		case entry[magicAt] == 2 && !nested:
			f = d.batch(entry, len(data) == 0 && len(d.records) == 0)
		default:
			f = corrupt("message format %d is not known here", entry[magicAt])
		}
	}
	return f
}

// message reads an entry of format 0 or 1: a record, or a compressed set of them.
func (d *decoder) message(entry []byte, nested bool) *failure {
	if crc32.ChecksumIEEE(entry[magicAt:]) != binary.BigEndian.Uint32(entry[entryHeader:]) {
		return corrupt("a message's checksum does not match")
	}
	r := kbin.Reader{Src: entry[magicAt:]}
	magic, codec := r.Int8(), kafkawire.Codec(r.Int8()&codecBits)
	timestamp := record.NoTimestamp
	if magic == 1 {
		timestamp = r.Int64()
	}
	key, value := r.NullableBytes(), r.NullableBytes()
	switch {
	case !r.Ok() || len(r.Src) > 0:
		return corrupt("a message's key and value do not add up to its size")
	case codec == 0:
		return d.add(record.Record{Key: key, Value: value, Timestamp: timestamp})
	case nested:
		return corrupt("a compressed message holds another")
	}
	if magic == 0 && codec == kafkawire.LZ4 {
		kafkawire.MendLZ4Header(value)
	}
	inner, f := d.decompress(codec, value)
	if f != nil {
		return f
	}
	return d.entries(inner, true)
}

// batch reads an entry of format 2. alone says that it is the partition's only one.
func (d *decoder) batch(entry []byte, alone bool) (f *failure) {
	const checkedFrom = magicAt + 1 + 4
	var b kmsg.RecordBatch
	if b.ReadFrom(entry) != nil {
		return corrupt("a batch ends within its header")
	}
	if crc32.Checksum(entry[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)) != uint32(b.CRC) {
		return corrupt("a batch's checksum does not match")
	}
	if b.Attributes&control != 0 {
		return malformed("only a broker may write a control batch")
	}
	if b.Attributes&transactional != 0 {
		return failedAs(kerr.TransactionalIDAuthorizationFailed, onlyProduces)
	}
	if stamp, _ := kafkawire.PeekBatch(entry); isNumbered(stamp) && !alone {
		return malformed("an idempotent producer sends one batch for a partition in each request")
	}
	data := b.Records
	if codec := kafkawire.Codec(b.Attributes & codecBits); codec != 0 && len(data) > 0 {
		if data, f = d.decompress(codec, data); f != nil {
			return f
		}
	}
	r, before := kbin.Reader{Src: data}, len(d.records)
	for len(r.Src) > 0 && f == nil {
		f = d.record(r.VarintBytes(), b.FirstTimestamp)
	}
	if found := len(d.records) - before; f == nil && found != int(b.NumRecords) {
		f = malformed("a batch declares %d records and holds %d", b.NumRecords, found)
	}
	return f
}

// record reads one record of format 2. It does not use kmsg.Record, which makes
// room for as many headers as are declared.
func (d *decoder) record(data []byte, firstTimestamp int64) *failure {
	r := kbin.Reader{Src: data}
	r.Int8() // attributes
	rec := record.Record{Timestamp: firstTimestamp + r.Varlong()}
	r.Varint() // the offset's delta
	rec.Key, rec.Value = r.VarintBytes(), r.VarintBytes()
	headers := r.Varint()
	for ; headers > 0 && r.Ok(); headers-- {
		if f := d.countItem(); f != nil {
			return f
		}
		name := r.Span(int(r.Varint())) // A header's name cannot be null.
		rec.Headers = append(rec.Headers, record.Header{Name: string(name), Value: r.VarintBytes()})
	}
	if !r.Ok() || len(r.Src) > 0 || headers < 0 {
		return malformed("a record's fields do not add up to its size")
	}
	return d.add(rec)
}

func (d *decoder) add(r record.Record) *failure {
	if r.Timestamp < record.NoTimestamp {
		return failedAs(kerr.InvalidTimestamp, "Kafka has no timestamps before 1970")
	}
	if f := d.countItem(); f != nil {
		return f
	}
	if n := len(d.records); n == cap(d.records) {
		d.records = slices.Grow(d.records, max(n, 1))
	}
	r.Partition = d.partition
	d.records = append(d.records, r)
	return nil
}

// countItem charges for a record or header before it is kept. The first chunk
// of them fits memory that is reused.
func (d *decoder) countItem() *failure {
	d.items++
	if d.items > d.itemsLeft {
		return failed(record.Errorf(record.TooLarge, "buffer_bytes has room for at most %d records and headers of one batch", d.itemsLeft))
	}
	if d.items%itemChunk == 0 {
		if err := d.memory.Hold(itemChunk * itemCost); err != nil {
			return failed(err)
		}
		d.held += itemChunk * itemCost
	}
	return nil
}
