package httpin

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"kproxy/internal/record"
)

const (
	// Memory is taken as the bytes arrive, not as they are declared, so a
	// sender cannot hold the buffer with a length alone.
	firstBuffer = 64 << 10
	gzipMemory  = 48 << 10
)

// readBody returns the request's body, decompressed. It is valid until
// dropInput. limitName is the setting that limit comes from.
func (x *exchange) readBody(limit int, limitName string) ([]byte, *record.Error) {
	tooLarge := func() *record.Error {
		return record.Errorf(record.TooLarge, "the body is larger than %s, %d", limitName, limit)
	}
	body, length, rejection := x.openBody(limit)
	if rejection != nil {
		return nil, rejection
	}
	if length > int64(limit) {
		return nil, tooLarge()
	}
	size := 4 << 10
	if length >= 0 {
		size = int(min(length, firstBuffer))
	}
	for n := 0; ; {
		if n == len(x.body) {
			if rejection := x.growBody(max(size, 2*n)); rejection != nil {
				return nil, rejection
			}
		}
		read, err := body.Read(x.body[n:])
		n += read
		switch _, overLimit := errors.AsType[*http.MaxBytesError](err); {
		case n > limit || overLimit:
			return nil, tooLarge()
		case errors.Is(err, io.EOF) || int64(n) == length:
			return x.body[:n], nil
		case err != nil:
			return nil, unreadable(err)
		}
	}
}

// openBody returns the decompressed body and its length, or -1.
func (x *exchange) openBody(limit int) (body io.Reader, length int64, rejection *record.Error) {
	if err := x.sender.Admit(x.topic); err != nil {
		return nil, 0, err
	}
	body = progress{x}
	switch encoding := strings.ToLower(strings.Join(x.r.Header["Content-Encoding"], ",")); encoding {
	case "", "identity":
		return body, x.r.ContentLength, nil
	case "gzip", "x-gzip":
		if err := x.hold(gzipMemory); err != nil {
			return nil, 0, err
		}
		// The input needs a limit of its own: it could go on without any output.
		unzipped, err := gzip.NewReader(http.MaxBytesReader(x.w, io.NopCloser(body), int64(limit+limit/8+1024)))
		if err != nil {
			return nil, 0, unreadable(err)
		}
		return unzipped, -1, nil
	default:
		return nil, 0, record.Errorf(record.BadRequest, "Content-Encoding %.40q is not supported; use gzip or none", encoding)
	}
}

func (x *exchange) growBody(size int) *record.Error {
	larger, err := x.sender.Buffer(size)
	if err != nil {
		return err
	}
	if copy(larger, x.body); x.body != nil {
		x.sender.Recycle(x.body)
	}
	x.body = larger
	return nil
}

func unreadable(err error) *record.Error {
	return record.Errorf(record.BadRequest, "cannot read the body: %v", err)
}

// progress reads a body that must not stand still.
type progress struct{ x *exchange }

func (p progress) Read(buf []byte) (int, error) {
	p.x.expectBody()
	return p.x.r.Body.Read(buf)
}

// expectBody gives the sender stallTimeout to send more of the body. A stream
// has a limit of its own, which a shutdown shortens.
func (x *exchange) expectBody() {
	switch {
	case x.r.Body == http.NoBody:
	case x.pause == 0:
		_ = x.conn.SetReadDeadline(time.Now().Add(stallTimeout))
	default:
		// In this order, the long deadline cannot undo a shutdown's short one.
		if _ = x.conn.SetReadDeadline(time.Now().Add(x.pause)); x.conn.isStopping() {
			_ = x.conn.SetReadDeadline(time.Now().Add(grace))
		}
	}
}
