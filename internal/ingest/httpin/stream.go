package httpin

import (
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"kproxy/internal/ingest/restjson"
	"kproxy/internal/record"
)

const (
	runRecords  = 1024
	quietBuffer = 4 << 10
	// In a shutdown, a stream's records are taken for one grace period and
	// rejected for a second one. It ends then, or after that long a silence.
	grace = time.Second
)

var (
	errShuttingDown = record.Errorf(record.ShuttingDown, "kproxy is shutting down")
	errBrokenStream = record.Errorf(record.BadRequest, "invalid JSON: a stream holds whole objects, with only whitespace between them")
)

// stream is the reading half of a v3 produce request.
type stream struct {
	*exchange
	replies  *streamReplies
	splitter restjson.Splitter
	pending  int // bytes at the start of body: the record that is not yet whole

	// These live for one read.
	decoder    *restjson.Decoder
	records    []record.Record
	echoes     []restjson.Echo
	overloaded *record.Error // a wait for room has timed out, and is not repeated
}

// postStream takes v3 records that follow one another, and answers each while
// the request is still open. Reading does not wait for the answers.
func (x *exchange) postStream() {
	body, fault := x.openStream()
	if fault != nil {
		x.refuse(1, fault)
		return
	}
	s := &stream{exchange: x, replies: x.newStreamReplies()}
	var helpers sync.WaitGroup
	read := make(chan struct{})
	helpers.Go(s.replies.run)
	helpers.Go(func() {
		select {
		case <-x.conn.Stopping():
			_ = x.conn.SetReadDeadline(time.Now().Add(grace)) // for a read that has begun
		case <-read:
		}
	})
	complete := s.readAll(body)
	x.dropInput()
	close(read)
	close(s.replies.queue)
	helpers.Wait()
	if x.write(nil); !complete { // an empty write renews the deadline, for the end of the reply
		x.abandonBody()
	}
}

func (x *exchange) openStream() (io.Reader, *restjson.Fault) {
	if fault := x.checkV3(); fault != nil {
		return nil, fault
	}
	x.pause = stallTimeout
	body, _, err := x.openBody(math.MaxInt / 2) // the limit is for each record
	if err == nil {
		err = x.growBody(quietBuffer)
	}
	if err != nil {
		x.pause = 0
		x.expectBody()
		return nil, &restjson.Fault{Err: err}
	}
	return body, nil
}

// abandonBody has the connection closed after the reply, so that the rest of
// the body is not taken for a request. Once the headers have gone, a limit that
// is exceeded is the only way to ask net/http for that.
func (x *exchange) abandonBody() {
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(x.w, io.NopCloser(strings.NewReader("?")), 0))
	_ = x.conn.SetReadDeadline(time.Now().Add(grace / 4))
}

// readAll takes records until the stream ends, and reports whether it read the
// body to its end.
func (s *stream) readAll(body io.Reader) (complete bool) {
	var rejectingSince time.Time
	for !s.replies.broken.Load() {
		if s.pause = idleTimeout; len(s.body) > firstBuffer { // too much to keep for a sender that says nothing
			s.pause = stallTimeout
		}
		n, err := body.Read(s.body[s.pending:])
		filled := s.pending+n == len(s.body)
		s.replies.ending.Store(err != nil)
		s.sender.Begin()
		if !s.take(s.body[:s.pending+n]) {
			return errors.Is(err, io.EOF)
		}
		if rejectingSince.IsZero() && s.conn.StoppingFor() > grace {
			rejectingSince = time.Now()
		} else if err == nil && !rejectingSince.IsZero() && time.Since(rejectingSince) > grace {
			err = os.ErrDeadlineExceeded
		}
		if err != nil {
			s.rejectRest(err)
			return errors.Is(err, io.EOF)
		}
		s.fitBuffer(n, filled)
	}
	return false
}

// rejectRest answers the record that the end of the input cut short, if any.
func (s *stream) rejectRest(end error) {
	switch timedOut := errors.Is(end, os.ErrDeadlineExceeded); {
	case s.pending == 0 && (timedOut || errors.Is(end, io.EOF) || errors.Is(end, io.ErrUnexpectedEOF)):
	case errors.Is(end, io.EOF):
		s.rejectOne(record.Errorf(record.BadRequest, "invalid JSON: it ends too early"))
	case timedOut && s.conn.isStopping():
		s.rejectOne(errShuttingDown)
	default:
		s.rejectOne(unreadable(end))
	}
}

// take submits the whole records of input and keeps the rest. It reports false
// if the JSON is broken.
func (s *stream) take(input []byte) (ok bool) {
	scratch, held := s.scratch.Get(runRecords), s.held
	s.decoder, s.records = s.newDecoder(), scratch[:0]
	defer func() {
		s.submit()
		s.scratch.Put(scratch)
		s.holdOnly(held)
		s.decoder, s.records, s.overloaded = nil, nil, nil
		s.pending = copy(s.body, input)
	}()
	for now := time.Now(); ; {
		found, frame, discard := s.splitter.Next(input)
		switch input = input[discard:]; {
		case found == restjson.Broken:
			s.rejectOne(errBrokenStream)
			return false
		case len(frame) > s.opts.MaxRequestBytes:
			s.rejectOne(s.tooLong())
		case found == restjson.Frame:
			if !s.takeRecord(frame, now) {
				return false
			}
		case len(input) >= s.opts.MaxRequestBytes:
			s.rejectOne(s.tooLong())
			s.splitter.Skip()
		default:
			return true
		}
	}
}

func (s *stream) tooLong() *record.Error {
	return record.Errorf(record.TooLarge, "the record's JSON is longer than max_request_bytes, %d", s.opts.MaxRequestBytes)
}

func (s *stream) takeRecord(text []byte, now time.Time) (ok bool) {
	r, echo, fault := s.decoder.Record(text, now)
	if fault != nil {
		s.rejectOne(fault.Err)
		return !fault.Malformed
	}
	if s.records, s.echoes = append(s.records, r), append(s.echoes, echo); len(s.records) == runRecords {
		s.submit()
	}
	return true
}

// submit sends the run of good records that has been gathered.
func (s *stream) submit() {
	if len(s.records) == 0 {
		return
	}
	s.conn.CountRecords(len(s.records))
	r := &run{count: len(s.records), err: s.overloaded}
	if s.conn.StoppingFor() > grace {
		r.err = errShuttingDown
	}
	s.sender.Begin() // with its time used up, the run would go to Kafka and be unknown at once
	if r.err != nil {
		s.sender.Reject(s.topic, r.count, r.err)
	} else if r.batch, r.err = s.sender.Send(s.topic, s.records, false); r.err == nil {
		r.echoes = s.echoes
	} else if r.err.Code == record.Overloaded {
		s.overloaded = r.err
	}
	s.replies.queue <- r
	s.records, s.echoes = s.records[:0], nil
}

func (s *stream) rejectOne(why *record.Error) {
	s.submit()
	s.sender.Reject(s.topic, 1, why)
	s.replies.queue <- &run{count: 1, err: why}
}

// fitBuffer makes room for the next read, after one of n bytes. A stream that
// goes quiet gives a large buffer back.
func (s *stream) fitBuffer(n int, filled bool) {
	var spare []byte
	switch {
	case s.pending == len(s.body):
		s.sender.Begin()
		if err := s.growBody(min(2*s.pending, s.opts.MaxRequestBytes)); err != nil {
			s.rejectOne(err)
			s.splitter.Skip()
			s.take(s.body)
		}
	case filled && len(s.body) < firstBuffer:
		spare = s.sender.SpareBuffer(firstBuffer)
	case len(s.body) > firstBuffer && s.pending < quietBuffer, len(s.body) > quietBuffer && s.pending+n < quietBuffer:
		spare = s.sender.SpareBuffer(quietBuffer)
	}
	if spare != nil {
		copy(spare, s.body[:s.pending])
		s.dropBody()
		s.body = spare
	}
}
