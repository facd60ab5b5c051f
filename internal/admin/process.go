package admin

import (
	"runtime"
	"runtime/metrics"
)

// Process is what the proxy takes of the Go runtime.
type Process struct {
	Goroutines int `json:"goroutines"`
	// HeapBytes includes garbage that has not been collected yet.
	HeapBytes uint64 `json:"heap_bytes"`
}

// ThisProcess returns the present figures.
func ThisProcess() Process {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	return Process{Goroutines: runtime.NumGoroutine(), HeapBytes: heap[0].Value.Uint64()}
}
