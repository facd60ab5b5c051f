package app_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	it "kproxy/internal/ingest/ingesttest"
)

// The count is for the whole process: sender, listener, router, Kafka client and
// fake broker. So the test is not parallel, and any allocation made for each
// record, anywhere between socket and broker, takes it past the limit.
func TestRecordsCostNoAllocationOfTheirOwn(t *testing.T) {
	const records, limit = 100_000, 0.25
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

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			p.send(tc.listener, text.String())
			it.Await(t, "the records", func() bool { return c.count("orders") == 2*records })
			runtime.ReadMemStats(&after)

			each := float64(after.Mallocs-before.Mallocs) / records
			t.Logf("%.3f allocations for each record", each)
			if each > limit {
				t.Errorf("want at most %v", limit)
			}
		})
	}
}
