package budget

import (
	"testing"
	"time"

	"kproxy/internal/fakeclock"
)

const limit = 32 << 20

func open(b *Budget) *Account {
	a := new(Account)
	a.Open(b)
	return a
}

func stuck(n int64) Need { return Need{Bytes: n, Stuck: func() bool { return true }} }

// withSharedPartFull runs a subtest on a fake clock, with only the reserve left.
func withSharedPartFull(t *testing.T, name string, test func(*testing.T, *Budget)) {
	t.Run(name, func(t *testing.T) {
		fakeclock.Test(t, func(t *testing.T) {
			b := New(limit)
			for open(b).Try(stuck(4096)) {
			}
			if b.Used() != limit*3/4 {
				t.Fatalf("stuck senders took %d bytes, want three quarters of %d", b.Used(), limit)
			}
			test(t, b)
		})
	})
}

func TestTheReserve(t *testing.T) {
	withSharedPartFull(t, "small loans take half of it, and leave the overdraft", func(t *testing.T, b *Budget) {
		for b.lendSmall(4096, 0) {
		}
		if b.Used() != limit*7/8 || !open(b).Try(Need{Bytes: limit / 2}) {
			t.Errorf("%d bytes are taken", b.Used())
		}
	})
	withSharedPartFull(t, "a sender with a batch outstanding gets none", func(t *testing.T, b *Budget) {
		a := open(b)
		a.Try(Need{Bytes: 100})
		a.Submit(100)
		before := a.Try(Need{Bytes: 100})
		a.Settle(100)
		if after := a.Try(Need{Bytes: 100}); before || !after {
			t.Errorf("it got some before its batch was settled: %t, and after: %t", before, after)
		}
	})
	withSharedPartFull(t, "an overdraft that gets stuck passes to the next sender", func(t *testing.T, b *Budget) {
		first, start := open(b), time.Now()
		first.Try(Need{Bytes: 1 << 20})
		first.Submit(1 << 20)
		if !open(b).Await(Need{Bytes: 1 << 20}, nil) || time.Since(start) != StallAfter {
			t.Errorf("it passed after %v", time.Since(start))
		}
	})
	withSharedPartFull(t, "a sender that is no longer stuck does not give way", func(t *testing.T, b *Budget) {
		a, hog, start := open(b), open(b), time.Now()
		a.Try(Need{Bytes: 4096})
		hog.Try(Need{Bytes: 1 << 20})
		go open(b).Await(Need{Bytes: 1 << 20}, time.After(StallAfter/2))
		isLookingUp := func() bool { return time.Since(start) < RecheckEvery/2 }
		if !a.Await(Need{Bytes: 1 << 20, Stuck: isLookingUp, Yields: true}, nil) {
			t.Errorf("it gave way after %v", time.Since(start))
		}
		time.Sleep(StallAfter)
	})
	withSharedPartFull(t, "an overdraft that fills the budget is given up only if it is wanted and has no batch", func(t *testing.T, b *Budget) {
		a := open(b)
		a.Try(Need{Bytes: limit / 2})
		alone := a.StandAside()
		go open(b).Await(Need{Bytes: 1 << 20}, time.After(StallAfter))
		time.Sleep(time.Millisecond)
		wanted := a.StandAside()
		a.Submit(100)
		if withBatch := a.StandAside(); !alone || wanted || !withBatch {
			t.Errorf("it may wait when alone: %t, when wanted: %t, and with a batch: %t", alone, wanted, withBatch)
		}
		time.Sleep(StallAfter)
	})
	withSharedPartFull(t, "only a sender that could use it makes memory wanted, and stuck input then gives way", func(t *testing.T, b *Budget) {
		hog, gaveUp := open(b), make(chan bool)
		hog.Try(Need{Bytes: limit / 4})
		go func() {
			need := stuck(1 << 20)
			need.Yields = true
			gaveUp <- !hog.Await(need, nil)
			hog.Free(limit / 4)
		}()
		time.Sleep(time.Minute)
		if b.Wanted() {
			t.Error("memory is wanted by a sender that is stuck")
		}
		got := make(chan bool)
		go func() { got <- open(b).Await(Need{Bytes: 1 << 20}, nil) }()
		if !<-gaveUp || !<-got || b.Wanted() {
			t.Error("the stuck sender did not give way")
		}
	})
}
