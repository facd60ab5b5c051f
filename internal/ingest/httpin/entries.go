package httpin

import (
	"net/http"
	"time"

	"kproxy/internal/ingest/restjson"
	"kproxy/internal/record"
)

// maxClusterID bounds a name that each record's reply repeats.
const maxClusterID = 255

// checkV3 looks at the head of a v3 produce request.
func (x *exchange) checkV3() *restjson.Fault {
	refusal := func(status int, format string, args ...any) *restjson.Fault {
		return &restjson.Fault{Err: record.Errorf(record.BadRequest, format, args...), Status: status}
	}
	switch {
	case restjson.MediaType(x.r.Header.Get("Content-Type")) != "application/json":
		return refusal(http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
	case len(x.r.PathValue("cluster")) > maxClusterID:
		return refusal(http.StatusBadRequest, "the cluster id is longer than %d bytes", maxClusterID)
	case x.r.ContentLength == 0:
		return refusal(http.StatusUnprocessableEntity, "the body is empty")
	}
	return nil
}

func (x *exchange) newReporter() restjson.Reporter {
	return restjson.NewReporter(x.r.PathValue("cluster"), x.topic)
}

// postEntries takes a batch of the REST Proxy's v3, in which each entry has a
// fate of its own.
func (x *exchange) postEntries() {
	entries, records, seen, fault := x.readEntries()
	if fault != nil {
		x.refuse(seen, fault)
		return
	}
	x.rejectEntries(entries)
	var batch *record.Batch
	var err *record.Error
	if len(records) > 0 {
		x.conn.CountRecords(len(records))
		batch, err = x.sender.Send(x.topic, records, false)
	}
	x.dropBody() // the entries stay charged until the reply is written
	if err != nil {
		x.fail(err)
		return
	}
	var results []record.Result
	if batch != nil {
		defer batch.Release()
		results = batch.Wait()
	}
	x.replyEntries(entries, results)
}

func (x *exchange) readEntries() (entries []restjson.Entry, records []record.Record, seen int, fault *restjson.Fault) {
	if fault := x.checkV3(); fault != nil {
		return nil, nil, 0, fault
	}
	body, err := x.readBody(x.opts.MaxRequestBytes, "max_request_bytes")
	if err != nil {
		return nil, nil, 0, &restjson.Fault{Err: err}
	}
	return x.newDecoder().Batch(body, time.Now())
}

// rejectEntries counts the entries that could not be decoded, once for each code.
func (x *exchange) rejectEntries(entries []restjson.Entry) {
	counts, latest := map[record.Code]int{}, map[record.Code]*record.Error{}
	for i := range entries {
		if err := entries[i].Err; err != nil {
			counts[err.Code]++
			latest[err.Code] = err
		}
	}
	for code, n := range counts {
		x.sender.Reject(x.topic, n, latest[code])
	}
}

// replyEntries takes a result for each entry that has no error.
func (x *exchange) replyEntries(entries []restjson.Entry, results []record.Result) {
	x.begin(http.StatusMultiStatus)
	o, reporter := x.newOutput(), x.newReporter()
	defer o.close()
	list := func(opening string, failures bool) {
		o.buf, o.items = append(o.buf, opening...), 0
		rest := results
		for i := range entries {
			e := &entries[i]
			var result record.Result
			if e.Err != nil {
				result = record.Failure(e.Err)
			} else {
				result, rest = rest[0], rest[1:]
			}
			if (result.Err != nil) == failures {
				o.nextItem()
				o.buf = reporter.Append(o.buf, e.ID, &result, &e.Echo)
			}
		}
	}
	list(`{"successes":[`, false)
	list(`],"failures":[`, true)
	o.buf = append(o.buf, "]}"...)
}
