package sender

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strconv"
	"unicode/utf8"
)

// MarshalJSON gives the record object. Text goes as a string, and other bytes as base64.
func (r Record) MarshalJSON() ([]byte, error) {
	fields := make(object)
	if r.Topic != "" {
		fields["topic"] = r.Topic
	}
	if r.Key != nil {
		fields.setBytes("key", r.Key)
	}
	fields.setBytes("value", r.Value)
	if r.Headers != nil {
		fields["headers"] = r.Headers
	}
	if r.Partition != nil {
		fields["partition"] = *r.Partition
	}
	if !r.Timestamp.IsZero() {
		fields["timestamp"] = r.Timestamp.UnixMilli()
	}
	return json.Marshal(fields)
}

// MarshalJSON gives the header as a record object lists it.
func (h Header) MarshalJSON() ([]byte, error) {
	fields := object{"name": h.Name}
	fields.setBytes("value", h.Value)
	return json.Marshal(fields)
}

type object map[string]any

func (o object) setBytes(name string, data []byte) {
	switch {
	case data == nil:
		o[name] = nil
	case utf8.Valid(data):
		o[name] = string(data)
	default:
		o[name+"_base64"] = data
	}
}

// query gives all but the value as the query of a single-record request, which cannot express a null header value.
func (r Record) query() url.Values {
	query := make(url.Values)
	switch {
	case r.Key == nil:
	case utf8.Valid(r.Key):
		query.Set("key", string(r.Key))
	default:
		query.Set("key_base64", base64.StdEncoding.EncodeToString(r.Key))
	}
	if r.Value == nil {
		query.Set("tombstone", "true")
	}
	for _, h := range r.Headers {
		query.Add("header", h.Name+":"+string(h.Value))
	}
	if r.Partition != nil {
		query.Set("partition", strconv.Itoa(int(*r.Partition)))
	}
	if !r.Timestamp.IsZero() {
		query.Set("timestamp", strconv.FormatInt(r.Timestamp.UnixMilli(), 10))
	}
	return query
}
