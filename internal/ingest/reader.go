package ingest

import (
	"errors"
	"time"

	"kproxy/internal/record"
)

const (
	// A quiet connection keeps only a small buffer, which is not charged.
	quietBuffer = 2 << 10
	busyBuffer  = 64 << 10
	quietAfter  = time.Second
)

// Reader buffers a connection's input. It takes memory from the budget before
// it reads into it, and gives it back when the sender goes quiet.
type Reader struct {
	conn       *Conn
	sender     *record.Sender
	quiet      []byte
	buf        []byte // quiet, or a buffer from sender
	start, end int
	lastRead   int
}

// NewReader returns a reader of c that charges sender. Close it after use.
func NewReader(c *Conn, sender *record.Sender) *Reader {
	quiet := make([]byte, quietBuffer)
	return &Reader{conn: c, sender: sender, quiet: quiet, buf: quiet}
}

// Bytes returns the input that has not been discarded. It, and what was
// discarded before it, stay valid until the next Fill.
func (r *Reader) Bytes() []byte { return r.buf[r.start:r.end] }

// Discard drops the first n of Bytes.
func (r *Reader) Discard(n int) { r.start += n }

// Fill blocks until there is more input, and doubles the buffer if Bytes fills
// it: the caller's limit on a frame is what bounds it. The error is io.EOF
// after a clean close and ErrStopped in a shutdown.
func (r *Reader) Fill() error {
	r.makeRoom()
	for {
		var idle time.Duration
		if r.isCharged() && r.end < quietBuffer {
			idle = quietAfter
		}
		n, err := r.conn.read(r.buf[r.end:], idle)
		if !errors.Is(err, errIdle) {
			r.end, r.lastRead = r.end+n, n
			return err
		}
		r.moveTo(r.quiet)
	}
}

func (r *Reader) isCharged() bool { return len(r.buf) > quietBuffer }

func (r *Reader) makeRoom() {
	pending := r.end - r.start
	switch {
	case pending == len(r.buf):
		for { // until there is room, the sender is simply not read
			r.sender.Begin()
			if larger, err := r.sender.Buffer(2 * pending); err == nil {
				r.moveTo(larger)
				return
			}
		}
	case r.end == len(r.buf) && len(r.buf) < busyBuffer:
		if larger := r.sender.SpareBuffer(busyBuffer); larger != nil {
			r.moveTo(larger)
			return
		}
	case r.isCharged() && pending+r.lastRead < quietBuffer/2:
		r.moveTo(r.quiet)
		return
	}
	if r.start > 0 {
		r.start, r.end = 0, copy(r.buf, r.Bytes())
	}
}

func (r *Reader) moveTo(buf []byte) {
	r.start, r.end = 0, copy(buf, r.Bytes())
	if r.isCharged() {
		r.sender.Recycle(r.buf)
	}
	r.buf = buf
}

// Close returns the reader's memory to the budget.
func (r *Reader) Close() {
	r.start = r.end
	r.moveTo(r.quiet)
}
