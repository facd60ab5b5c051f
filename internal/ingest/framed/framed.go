// Package framed serves TCP senders that get no replies. A record is a frame
// of the byte stream, and the listener names the topic.
package framed

import (
	"bytes"
	"errors"
	"io"

	"kproxy/internal/ingest"
	"kproxy/internal/record"
)

// batchRecords bounds what one read of tiny frames takes from the budget.
const batchRecords = 1024

// Options say how a frame becomes a record.
type Options struct {
	// KeySeparator, if not empty, splits a frame into key and value.
	KeySeparator string
}

// Protocol implements ingest.Protocol for lines.
type Protocol struct {
	opts      ingest.Options
	separator []byte
	scratch   record.Slabs[record.Record]
}

// New returns the protocol of one listener.
func New(opts ingest.Options, frames Options) *Protocol {
	return &Protocol{opts: opts, separator: []byte(frames.KeySeparator)}
}

// Replies implements ingest.Protocol.
func (*Protocol) Replies() bool { return false }

// session is the state of one connection.
type session struct {
	*Protocol
	conn   *ingest.Conn
	sender *record.Sender
	reader *ingest.Reader
	lines  ingest.Delimited
	begun  bool // past the first line
}

// Serve implements ingest.Protocol. It never hangs up on a sender, which could
// not retry and might not notice: without room it only stops reading.
func (p *Protocol) Serve(conn *ingest.Conn) {
	s := &session{Protocol: p, conn: conn, sender: p.opts.NewSender(conn.Remote(), false)}
	s.reader = ingest.NewReader(conn, s.sender)
	defer s.reader.Close()
	// The router applies the exact limit, to the key and value alone.
	s.lines = ingest.Delimited{Delimiter: '\n', Max: p.opts.MaxRecordBytes + len(p.separator) + len(ingest.BOM+"\r")}
	for {
		if err := s.reader.Fill(); err != nil {
			s.finish(err)
			return
		}
		for s.sendBatch() {
		}
	}
}

// sendBatch sends whole frames from the buffer, and reports whether more may be there.
func (s *session) sendBatch() (more bool) {
	records := s.scratch.Get(batchRecords)[:0]
	defer s.scratch.Put(records)
	for len(records) < batchRecords {
		found, line, discard := s.lines.Next(s.reader.Bytes())
		s.reader.Discard(discard)
		if found == ingest.Nothing {
			break
		}
		if found == ingest.Oversized {
			s.reject(record.Errorf(record.TooLarge, "a line is longer than max_record_bytes, %d", s.opts.MaxRecordBytes))
			continue
		}
		if n := len(line); n > 0 && line[n-1] == '\r' {
			line = line[:n-1]
		}
		records = s.appendRecord(records, line)
	}
	s.send(records)
	return len(records) == batchRecords
}

func (s *session) appendRecord(records []record.Record, line []byte) []record.Record {
	if !s.begun {
		s.begun, line = true, bytes.TrimPrefix(line, []byte(ingest.BOM))
	}
	if len(line) == 0 { // a keep-alive
		return records
	}
	if len(s.separator) > 0 {
		if key, value, found := bytes.Cut(line, s.separator); found {
			return append(records, record.New(key, value))
		}
	}
	return append(records, record.New(nil, line))
}

func (s *session) send(records []record.Record) {
	if len(records) > 0 {
		s.conn.CountRecords(len(records))
		_, _ = s.sender.Send(s.opts.Topic, records, false) // without replies it waits rather than fails
	}
}

func (s *session) reject(why *record.Error) {
	s.begun = true
	s.sender.Reject(s.opts.Topic, 1, why)
}

// finish deals with a last line that has no delimiter.
func (s *session) finish(cause error) {
	switch rest := s.reader.Bytes(); {
	case len(rest) == 0:
	case errors.Is(cause, io.EOF):
		s.send(s.appendRecord(nil, rest))
	case errors.Is(cause, ingest.ErrStopped):
		s.reject(record.Errorf(record.ShuttingDown, "kproxy shut down %d bytes into a line", len(rest)))
	default:
		s.reject(record.Errorf(record.BadRequest, "the connection broke %d bytes into a line: %v", len(rest), cause))
	}
}
