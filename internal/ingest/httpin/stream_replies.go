package httpin

import (
	"net/http"
	"strings"
	"sync/atomic"

	"kproxy/internal/ingest/restjson"
	"kproxy/internal/record"
)

// queuedRuns bounds the replies that a stream is owed. A sender that does not
// read them is then no longer read itself.
const queuedRuns = 256

// run is consecutive records of a stream: those of a batch, or count that failed with err.
type run struct {
	batch  *record.Batch
	echoes []restjson.Echo // within what the batch is charged for each record
	err    *record.Error
	count  int
}

// streamReplies is the writing half of a v3 produce request.
type streamReplies struct {
	x        *exchange
	control  *http.ResponseController
	reporter restjson.Reporter
	queue    chan *run
	// ending is set once the input has ended. A short reply then goes in one piece.
	ending atomic.Bool
	// broken is set once the sender cannot be reached.
	broken atomic.Bool
}

// newStreamReplies begins the reply.
func (x *exchange) newStreamReplies() *streamReplies {
	w := &streamReplies{x: x, control: http.NewResponseController(x.w), reporter: x.newReporter(), queue: make(chan *run, queuedRuns)}
	_ = w.control.EnableFullDuplex() // net/http's own writer always can
	// net/http would not invite the body once the reply has begun.
	if strings.EqualFold(x.r.Header.Get("Expect"), "100-continue") && x.r.ProtoAtLeast(1, 1) {
		x.w.WriteHeader(http.StatusContinue)
	}
	if x.begin(http.StatusOK); x.r.ContentLength < 0 {
		x.write(nil)
		w.flush() // some clients send nothing until they have the headers
	}
	return w
}

// run writes replies in order until the queue is closed, and flushes them
// before it waits for anything.
func (w *streamReplies) run() {
	unflushed := false
	for r := range w.queue {
		if unflushed && r.batch != nil && !r.batch.Answered() {
			w.flush()
		}
		w.write(r)
		if unflushed = len(w.queue) > 0 || w.ending.Load(); !unflushed {
			w.flush()
		}
	}
}

func (w *streamReplies) write(r *run) {
	var results []record.Result
	if r.batch != nil {
		defer r.batch.Release()
		results = r.batch.Wait()
	}
	o := w.x.newOutput()
	defer o.close()
	for i := range r.count {
		if o.makeRoom(); r.batch != nil {
			o.buf = w.reporter.Append(o.buf, "", &results[i], &r.echoes[i])
		} else {
			o.buf = w.reporter.Append(o.buf, "", new(record.Failure(r.err)), nil)
		}
		o.buf = append(o.buf, "\r\n"...)
	}
}

func (w *streamReplies) flush() {
	if w.control.Flush() != nil {
		w.broken.Store(true)
	}
}
