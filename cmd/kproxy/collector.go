package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how far a small heap may grow between collections.
const headroom = 16 << 20

// paceCollector makes collections rarer while the heap is small, from now on.
// Go's default would run one for every 4 MiB, a hundred a second under small
// HTTP requests. A large heap keeps the default, on which the memory bounds rest.
// An operator's GOGC is left alone.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64() + live[1].Value.Uint64()))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{}) // which runs after the next collection
}

// gcPercent is the GOGC that gives a heap its headroom. Go's smallest target for
// the heap is 4 MiB times GOGC/100, hence the upper limit.
func gcPercent(live uint64) int { return int(min(max(100*headroom/max(live, 1), 100), 400)) }
