package route

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSmallBatchesWaitForEachOther(t *testing.T) {
	// busy returns a router with one record in flight to partition 0, until thaw.
	busy := func(t *testing.T) (k *fakeKafka, r *rig, thaw func()) {
		k = newKafka(t, "old").topic("t", 3)
		r = newRig(t, nil, k)
		r.written(r.ask("t", numbered(0, 0, 1)[0], numbered(1, 0, 1)[0]))
		thaw = k.freeze(0)
		r.tell("t", numbered(0, 1, 2)...)
		synctest.Wait()
		return k, r, thaw
	}
	trickle := func(r *rig, first, end int) {
		for i := first; i < end; i++ {
			r.tell("t", numbered(1, i, i+1)...)
		}
		synctest.Wait()
	}

	scenario(t, "a lone record does not wait", func(t *testing.T) {
		_, r, thaw := busy(t)
		thaw()
		synctest.Wait()
		start := time.Now()
		r.written(r.ask("t", numbered(1, 1, 2)...))
		equal(t, "time taken", time.Since(start), 0)
	})
	scenario(t, "they go when the flight lands", func(t *testing.T) {
		k, r, thaw := busy(t)
		trickle(r, 1, 10)
		equal(t, "records stored during the flight", k.sizes("t")[1], 1)
		thaw()
		synctest.Wait()
		equal(t, "records stored after it", k.sizes("t")[1], 10)
		k.wantNumbers("t", 1, 10)
	})
	scenario(t, "a slow broker holds them for a millisecond at most", func(t *testing.T) {
		k, r, _ := busy(t)
		trickle(r, 1, 10)
		pass(time.Millisecond)
		synctest.Wait()
		equal(t, "records stored", k.sizes("t")[1], 10)
	})
	scenario(t, "a large batch does not overtake them", func(t *testing.T) {
		k, r, _ := busy(t)
		trickle(r, 1, 10)
		r.tell("t", numbered(1, 10, 10+gatherBelow)...)
		synctest.Wait()
		equal(t, "records stored", k.sizes("t")[1], 10+gatherBelow)
		k.wantNumbers("t", 1, 10+gatherBelow)
	})
}
