package record

import (
	"math/bits"
	"sync"
)

// Slices longer than this are too rare to be worth keeping.
const maxSlabClass = 20

// Slabs recycles slices in power-of-two sizes, so that a steady flow of
// batches makes no garbage. The zero value is ready to use.
type Slabs[T any] struct {
	classes [maxSlabClass + 1]sync.Pool
}

func slabClass(n int) int { return bits.Len(uint(max(n, 1) - 1)) }

// slabCap is the capacity of the slice that Get(n) returns.
func slabCap(n int) int {
	if class := slabClass(n); class <= maxSlabClass {
		return 1 << class
	}
	return n
}

// Get returns n elements whose contents are left over from an earlier use.
func (s *Slabs[T]) Get(n int) []T {
	if class := slabClass(n); class <= maxSlabClass {
		if slab, ok := s.classes[class].Get().(*[]T); ok {
			return (*slab)[:n]
		}
	}
	return make([]T, n, slabCap(n))
}

// Put takes back a slice that came from Get.
func (s *Slabs[T]) Put(slab []T) {
	if class := slabClass(cap(slab)); class <= maxSlabClass {
		s.classes[class].Put(&slab)
	}
}
