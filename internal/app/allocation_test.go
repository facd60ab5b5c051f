package app_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	it "kproxy/internal/ingest/ingesttest"
)

// ownAllocations counts the objects allocated so far by kproxy's code, and by the
// libraries that it calls. The Kafka client and the fake broker are left out: their
// count follows the size of their batches, which timing decides.
func ownAllocations() (n int64) {
	runtime.GC() // which brings the profile up to date
	size, _ := runtime.MemProfile(nil, true)
	sites := make([]runtime.MemProfileRecord, 2*size)
	size, _ = runtime.MemProfile(sites, true)
	for _, site := range sites[:size] {
		frames := runtime.CallersFrames(site.Stack())
		for frame, more := frames.Next(); more; frame, more = frames.Next() {
			if strings.HasPrefix(frame.Function, "github.com/twmb/") || strings.Contains(frame.Function, "test.") {
				break
			}
			if strings.HasPrefix(frame.Function, "kproxy/") {
				n += site.AllocObjects
				break
			}
		}
	}
	return n
}

// What remains is paid once for each read from the socket. The profile is the whole
// process's, so the test is not parallel.
func TestRecordsCostNoAllocationOfTheirOwn(t *testing.T) {
	const records, limit = 20_000, 0.25
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1
	value := strings.Repeat("v", 90)
	for _, tc := range []struct{ name, listener, format string }{
		{"lines with keys", "lines", "key-%d\t%s\n"},
		{"lines without keys", "lines", "%d %s\n"},
		{"jsonl with keys", "jsonl", `{"key":"key-%d","value":"%s"}` + "\n"},
		{"jsonl with ids and escapes", "jsonl", `{"id":%d,"topic":"orders","value":"\n%s"}` + "\n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := startCluster(t)
			p := startProxy(t, oneCluster(c.address()))
			var text strings.Builder
			for i := range records {
				fmt.Fprintf(&text, tc.format, i, value)
			}
			p.send(tc.listener, text.String()) // which makes the connections and fills the pools
			it.Await(t, "the first records", func() bool { return c.count("orders") == records })

			before := ownAllocations()
			p.send(tc.listener, text.String())
			it.Await(t, "the records", func() bool { return c.count("orders") == 2*records })
			each := float64(ownAllocations()-before) / records
			t.Logf("%.3f allocations for each record", each)
			if each == 0 || each > limit {
				t.Errorf("want some, which shows that they are counted, and at most %v", limit)
			}
		})
	}
}
