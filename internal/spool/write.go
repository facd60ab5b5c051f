package spool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"kproxy/internal/record"
)

const (
	writeSize  = 512 << 10
	retryEvery = 100 * time.Millisecond
)

var (
	errFull = errors.New("the spool is full")
	errSlow = errors.New("its disk is slow")
)

// item is a batch on its way into a log. The log's lock guards answered.
type item struct {
	batch    *record.Batch
	topic    string
	records  []record.Record // those that passed the checks
	size     int64           // at least what they take on disk
	answered bool
}

// answer gives the records that passed the checks their result.
func (it *item) answer(result record.Result) {
	if it.answered {
		return
	}
	it.answered = true
	for i := range it.batch.Results {
		if it.batch.Results[i].Outcome == record.Pending {
			it.batch.Results[i] = result
		}
	}
	it.batch.Answer()
}

// fail ends an item that the log does not hold. It must not have the log's lock.
func (l *log) fail(it *item, why *record.Error) {
	l.spool.next.Withdraw(it.batch.Origin, it.topic, len(it.records), why)
	l.update(func() { it.answer(record.Failure(why)) })
	it.batch.Release()
}

// expire answers a sender that will wait no longer.
func (l *log) expire(it *item) {
	l.mu.Lock()
	i, problem := slices.Index(l.queue, it), cmp.Or(l.problem, errSlow)
	if i >= 0 {
		l.queue = slices.Delete(l.queue, i, i+1)
	} else {
		it.answer(record.Failure(record.Errorf(record.Timeout, "the spool's disk did not confirm the record in time; it may still be written")))
	}
	l.mu.Unlock()
	if i >= 0 {
		l.fail(it, record.Errorf(record.Overloaded, "the spool did not take the record in time: %v", problem))
	}
}

// writeLoop stores what is queued. All that arrives during one fsync shares the next.
func (l *log) writeLoop() {
	for {
		group, reserved, ok := l.nextGroup()
		if !ok {
			return
		}
		if len(group) == 0 {
			time.Sleep(retryEvery)
			continue
		}
		used, certain, err := l.append(group)
		l.spool.release(reserved - used)
		if !l.finishGroup(group, certain, err) {
			time.Sleep(retryEvery)
		}
	}
}

// nextGroup blocks until something is queued, and takes as much as there is
// room for. It reports false when the log is closed.
func (l *log) nextGroup() (group []*item, reserved int64, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) == 0 {
		if l.setProblem(nil); l.closing {
			return nil, 0, false
		}
		l.changed.Wait()
	}
	n := 0
	for ; n < len(l.queue) && reserved < l.spool.segmentBytes && l.spool.reserve(l.queue[n].size, l.bytes+reserved, l.closing); n++ {
		reserved += l.queue[n].size
	}
	if n == 0 {
		l.setProblem(errFull)
	}
	group = slices.Clone(l.queue[:n])
	l.queue, l.writing = slices.Delete(l.queue, 0, n), n > 0
	return group, reserved, true
}

// finishGroup tells the senders, and reports whether to go on without a pause.
// After an error, certain says that none of the group can turn up later.
func (l *log) finishGroup(group []*item, certain bool, err error) bool {
	var failed []*item
	var news, closing bool
	l.update(func() {
		news, closing = l.problem == nil || errors.Is(l.problem, errFull), l.closing
		l.setProblem(err)
		l.writing = false
		var again []*item
		for _, it := range group {
			switch {
			case err == nil:
				it.answer(record.Result{Outcome: record.Spooled})
				it.batch.Release()
			case it.batch.Origin.Replies || closing:
				failed = append(failed, it)
			default: // its sender cannot retry
				again = append(again, it)
			}
		}
		l.queue = slices.Insert(l.queue, 0, again...)
	})
	if err == nil {
		return true
	}
	if news {
		l.spool.log.Error("cannot write to the spool", zap.String("topic", l.topic), zap.Error(err))
	}
	why := record.Errorf(record.Overloaded, "the spool's disk failed: %v", err)
	if !certain {
		why = record.Errorf(record.Timeout, "the spool's disk failed, and may have kept the record: %v", err)
	} else if closing {
		why = record.Errorf(record.ShuttingDown, "kproxy is shutting down, and the spool's disk failed: %v", err)
	}
	for _, it := range failed {
		l.fail(it, why)
	}
	return closing
}

// append writes and syncs a group, and returns the bytes that it took. After an
// error, certain says that none of the group is on disk.
func (l *log) append(group []*item) (used int64, certain bool, err error) {
	l.appending.Lock()
	defer l.appending.Unlock()
	seg, err := l.newestSegment()
	if err != nil {
		return 0, true, err
	}
	size, end, err := l.writeFrames(seg, group)
	if err == nil {
		err = l.file.Sync()
	}
	if err != nil {
		// After a failed fsync nothing can be assumed of the file's later pages, so
		// it takes no more. The next segment's name says where this one ends.
		certain = errors.Join(l.file.Truncate(seg.size), l.file.Sync()) == nil
		l.seal()
		return 0, certain, fmt.Errorf("writing %s: %w", seg.name, err)
	}
	used = size - seg.size
	l.update(func() {
		l.bytes += used
		seg.size, seg.end, l.written, l.lastWrite = size, end, end, time.Now()
	})
	if size >= l.spool.segmentBytes {
		l.seal()
	}
	return used, true, nil
}

func (l *log) writeFrames(seg *segment, group []*item) (size, end int64, err error) {
	buffer := l.spool.buffers.Get(2 * writeSize)
	defer l.spool.buffers.Put(buffer)
	size, end = seg.size, seg.end
	out, salt := buffer[:0], salt(seg.name)
	flush := func() {
		_, err = l.file.WriteAt(out, size)
		size, out = size+int64(len(out)), out[:0]
	}
	for _, it := range group {
		for rest := it.records; len(rest) > 0 && err == nil; {
			var n int
			out, n = appendFrame(out, salt, size+int64(len(out)), end, it.topic, rest)
			if rest, end = rest[n:], end+int64(n); len(out) >= writeSize {
				flush()
			}
		}
	}
	if err == nil && len(out) > 0 {
		flush()
	}
	return size, end, err
}

// newestSegment returns the one that l.file is, and starts one if none is open.
func (l *log) newestSegment() (*segment, error) {
	l.mu.Lock()
	seg := &segment{name: segmentName(l.name, l.written), first: l.written, end: l.written}
	if n := len(l.segments); l.file != nil {
		seg = l.segments[n-1]
	} else if n > 0 && l.segments[n-1].name == seg.name { // it never got a record
		l.segments = l.segments[:n-1]
	}
	l.mu.Unlock()
	if l.file != nil {
		return seg, nil
	}
	err := remove(l.spool.dir, seg.name)
	if err == nil {
		l.file, err = create(l.spool.dir, seg.name)
	}
	if err != nil {
		return nil, err
	}
	l.update(func() { l.segments = append(l.segments, seg) })
	return seg, nil
}

// seal ends the newest segment. It needs l.appending.
func (l *log) seal() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}
