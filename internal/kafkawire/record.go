package kafkawire

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"

	"kproxy/internal/record"
)

// Record is a record as a log holds it.
type Record struct {
	Offset    int64
	Timestamp int64
	// Body is the key, the value and the headers, as format 2 encodes them. It can
	// be compared and copied without being taken apart.
	Body []byte
}

// Key returns the record's key.
func (r Record) Key() []byte {
	body := kbin.Reader{Src: r.Body}
	return body.VarintBytes()
}

// IsTombstone reports whether the record's value is null.
func (r Record) IsTombstone() bool {
	body := kbin.Reader{Src: r.Body}
	body.VarintBytes()
	return body.VarintBytes() == nil
}

// IsWellFormed reports whether a key, a value and headers fill Body exactly.
func (r Record) IsWellFormed() bool {
	body := kbin.Reader{Src: r.Body}
	body.VarintBytes()
	body.VarintBytes()
	headers := body.Varint()
	for ; headers > 0 && body.Ok(); headers-- {
		body.Span(int(body.Varint())) // A header's name cannot be null.
		body.VarintBytes()
	}
	return headers == 0 && body.Ok() && len(body.Src) == 0
}

// Unpack returns the record's fields. Its key and value point into Body.
func (r Record) Unpack() record.Record {
	body := kbin.Reader{Src: r.Body}
	key := body.VarintBytes()
	unpacked := record.New(key, body.VarintBytes())
	unpacked.Timestamp = r.Timestamp
	for headers := body.Varint(); headers > 0 && body.Ok(); headers-- {
		name := body.VarintString()
		unpacked.Headers = append(unpacked.Headers, record.Header{Name: name, Value: body.VarintBytes()})
	}
	return unpacked
}

// AppendBody appends the Body of a record that has no headers.
func AppendBody(dst, key, value []byte) []byte {
	dst = kbin.AppendVarintBytes(dst, key)
	dst = kbin.AppendVarintBytes(dst, value)
	return kbin.AppendVarint(dst, 0)
}

// nextRecord reads one record of format 2. Its offset and timestamp are relative to its batch's.
func nextRecord(data []byte) (r Record, rest []byte, ok bool) {
	size, n := binary.Varint(data)
	if n <= 0 || size < 1 || size > int64(len(data)-n) {
		return Record{}, nil, false
	}
	rest = data[n+int(size):]
	fields := data[n+1 : n+int(size)] // The first byte holds attributes, of which there are none.
	r.Timestamp, n = binary.Varint(fields)
	if n <= 0 {
		return Record{}, nil, false
	}
	fields = fields[n:]
	r.Offset, n = binary.Varint(fields)
	if n <= 0 {
		return Record{}, nil, false
	}
	r.Body = fields[n:]
	return r, rest, true
}
