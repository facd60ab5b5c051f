package load

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"kproxy/integration/history"
)

// NUL ends each key and value with a NUL.
func NUL() Family {
	return Framed("nul", tabOption, history.Shape{Keys: keys, ValueBytes: valueBytes}, func(out []byte, r kgo.Record) []byte {
		return append(appendKeyed(out, r), 0)
	})
}

// Length puts a length of 4 bytes before each key and value.
func Length() Family {
	return Framed("length", tabOption, history.Shape{Keys: keys, ValueBytes: valueBytes}, func(out []byte, r kgo.Record) []byte {
		frame := appendKeyed(nil, r)
		return append(binary.BigEndian.AppendUint32(out, uint32(len(frame))), frame...)
	})
}

// Syslog sends octet-counted messages, without keys.
func Syslog() Family {
	return Framed("syslog", "", history.Shape{Prefix: "<13>1 - - load - - - ", ValueBytes: valueBytes}, func(out []byte, r kgo.Record) []byte {
		return fmt.Appendf(out, "%d %s", len(r.Value), r.Value)
	})
}

const tabOption = `key_separator: "\t"`

func appendKeyed(out []byte, r kgo.Record) []byte {
	if r.Key != nil {
		out = append(append(out, r.Key...), '\t')
	}
	return append(out, r.Value...)
}
