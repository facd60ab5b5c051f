package jsonl

import (
	"io"
	"sync"

	"kproxy/internal/ingest/recordjson"
	"kproxy/internal/record"
)

const (
	// maxQueued bounds the replies that a connection is owed, apart from their
	// batches. A sender that does not read them is then no longer read itself.
	maxQueued = 1 << 20
	replyCost = 256
	writeSize = 64 << 10
)

// reply is the results of consecutive lines: those of a batch, or count times err.
type reply struct {
	batch *record.Batch
	err   *record.Error
	count int
	ids   recordjson.IDs
}

func (r *reply) cost() int { return replyCost + r.ids.Size() }

// writer sends the replies of one connection in order, in as few writes as
// waiting for nothing allows.
type writer struct {
	conn    io.Writer
	buffers *record.Slabs[byte]
	done    chan struct{}

	mu       sync.Mutex
	changed  sync.Cond
	queue    []reply
	queued   int // the cost of the replies that are not yet written
	finished bool

	// The writer's goroutine owns these.
	encoder recordjson.Encoder
	out     []byte
	broken  bool
}

func startWriter(conn io.Writer, buffers *record.Slabs[byte]) *writer {
	w := &writer{conn: conn, buffers: buffers, done: make(chan struct{})}
	w.changed.L = &w.mu
	go w.run()
	return w
}

// add queues a reply, and then blocks while too many are queued.
func (w *writer) add(r reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, r)
	w.queued += r.cost()
	w.changed.Broadcast()
	for w.queued > maxQueued {
		w.changed.Wait()
	}
}

// finish blocks until every queued reply is written.
func (w *writer) finish() {
	w.mu.Lock()
	w.finished = true
	w.changed.Broadcast()
	w.mu.Unlock()
	<-w.done
}

// take blocks until there are replies, and returns nil at the end. written is
// the cost of those that it returned before.
func (w *writer) take(written int) []reply {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queued -= written
	w.changed.Broadcast()
	for len(w.queue) == 0 && !w.finished {
		w.changed.Wait()
	}
	replies := w.queue
	w.queue = nil
	return replies
}

func (w *writer) run() {
	defer close(w.done)
	for replies := w.take(0); replies != nil; {
		written := 0
		for i := range replies {
			w.write(&replies[i])
			written += replies[i].cost()
		}
		w.flush()
		replies = w.take(written)
	}
}

func (w *writer) write(r *reply) {
	if r.batch == nil {
		result := record.Failure(r.err)
		for i := range r.count {
			w.writeResult(&result, r.ids.At(i))
		}
		return
	}
	if !r.batch.Answered() {
		w.flush()
	}
	results := r.batch.Wait()
	for i := range results {
		w.writeResult(&results[i], r.ids.At(i))
	}
	r.batch.Release()
}

func (w *writer) writeResult(result *record.Result, id []byte) {
	if w.out == nil {
		w.out = w.buffers.Get(writeSize)[:0]
	}
	if w.out = append(w.encoder.Append(w.out, result, id), '\n'); len(w.out) > writeSize-1024 {
		w.flush()
	}
}

// flush writes what has been encoded. A sender that has hung up cancels
// nothing: its batches still run their course.
func (w *writer) flush() {
	if w.out == nil {
		return
	}
	if !w.broken {
		_, err := w.conn.Write(w.out)
		w.broken = err != nil
	}
	if cap(w.out) == writeSize { // else a long id made it grow
		w.buffers.Put(w.out)
	}
	w.out = nil
}
