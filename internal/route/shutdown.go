package route

import (
	"context"
	"time"

	"kproxy/internal/record"
)

// Flush blocks until every record has its outcome and the Kafka clients hold
// none, or ctx ends.
func (r *Router) Flush(ctx context.Context) {
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for _, d := range r.allDestinations() {
		for !d.isEmpty() {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (d *destination) isEmpty() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queue.Len() == 0
}

// Close gives every unfinished record its outcome, and closes the producers.
// Later batches are rejected. It may be called twice.
func (r *Router) Close() {
	r.mu.Lock()
	wasClosed := r.closed
	r.closed = true
	r.mu.Unlock()
	if wasClosed {
		return
	}
	r.stop()
	r.tasks.Wait()
	close(r.swept)

	destinations := r.allDestinations()
	for _, d := range destinations {
		d.shutDown()
	}
	for _, c := range r.clusters {
		c.producer.Close()
	}
	// Closing a client does not wait for its promises.
	for _, d := range destinations {
		if landed := d.idle(); landed != nil {
			<-landed
		}
	}
	r.rejections.log(r.log, time.Now().Add(logEvery))
}

func (d *destination) shutDown() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.blocked = errShuttingDown
	unacknowledged := record.Errorf(record.Timeout, "kproxy shut down before %v acknowledged the record; it may have been written", d.name)
	d.eachEntry(func(e *entry) { d.giveUp(e, unacknowledged) })
	d.close()
}

// Lost returns, by route, how many records of senders without replies were
// given up because kproxy stopped.
func (r *Router) Lost() map[string]int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	lost := map[string]int64{}
	if n := r.other.lost.Load(); n > 0 {
		lost[OtherRoutes] = n
	}
	for name, rt := range r.routes {
		if n := rt.counts.lost.Load(); n > 0 {
			lost[name] = n
		}
	}
	return lost
}
