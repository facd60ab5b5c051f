package record

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// window is how much a sender may have outstanding while records flow.
	// More would add memory and latency, and no speed.
	window = 4 << 20
	// stallAfter is how long a full window must stay full before its sender is
	// taken to be stuck, and may read on into its share of the budget.
	stallAfter = time.Second
	// recheckEvery bounds a wait for room that others free.
	recheckEvery = 250 * time.Millisecond
)

// Budget bounds the memory that all records take together.
//
// Whatever is stuck, a connection or a topic, may grow only while it is
// smaller than what it leaves free, less a quarter of the budget. So one takes
// at most three eighths, a second finds room beside it, and any number of them
// leave a quarter to the traffic that still flows.
type Budget struct {
	limit int64
	used  atomic.Int64

	freed     chan struct{}           // wakes one starved account, which wakes the next
	overdraft atomic.Pointer[account] // see account.tryOverdraft
	lifted    chan struct{}
	lift      sync.Once

	bytes   Slabs[byte]
	records Slabs[Record]
	results Slabs[Result]
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget {
	return &Budget{
		limit:  limit,
		freed:  make(chan struct{}, 1),
		lifted: make(chan struct{}),
	}
}

// Limit is the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Used is how much of it is taken.
func (b *Budget) Used() int64 { return b.used.Load() }

// Share is the most that one stuck connection or topic may hold now.
func (b *Budget) Share() int64 { return b.shareAt(b.used.Load()) }

func (b *Budget) shareAt(used int64) int64 { return b.limit - used - b.limit/4 }

// HardShare is the most that a topic may hold now, even if only some of its
// partitions are stuck. It is reached by senders that could not be stopped
// before their records' partitions were known.
func (b *Budget) HardShare() int64 { return b.Share() + b.limit/8 }

// MaxRecords is the most records that one batch can have.
func (b *Budget) MaxRecords() int { return int(b.maxBatch() / recordOverhead) }

// maxBatch keeps one request of many tiny records, which may get stuck, from
// taking the whole budget.
func (b *Budget) maxBatch() int64 { return b.limit - b.limit/4 }

// Lift ends all waits for room, for good. At the end of a shutdown it lets
// listeners take what the kernel still holds, so that it is accounted for.
func (b *Budget) Lift() { b.lift.Do(func() { close(b.lifted) }) }

func (b *Budget) free(n int64) {
	b.used.Add(-n)
	signal(b.freed)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// account is one sender's part of a budget. Only settle may be called from
// other goroutines than the sender's.
type account struct {
	budget    *Budget
	held      int64        // input that is not yet a batch
	submitted atomic.Int64 // batches that are not yet released
	settled   chan struct{}
	fullSince time.Time // when the window filled; zero while it has room
}

// try takes n bytes if the rules allow it now.
func (a *account) try(n int64) bool {
	submitted := a.submitted.Load()
	switch {
	case submitted <= window:
		a.fullSince = time.Time{}
	case a.fullSince.IsZero():
		a.fullSince = time.Now()
		return false
	case time.Since(a.fullSince) < stallAfter:
		return false
	}
	if a.tryShare(n) {
		return true
	}
	if submitted > 0 {
		return false
	}
	// A sender with nothing outstanding is not stuck, so a small amount may
	// come out of the last quarter.
	b := a.budget
	if a.held+n <= min(b.limit/16, 128<<10) {
		if b.used.Add(n) <= b.limit {
			return true
		}
		b.used.Add(-n)
	}
	return a.tryOverdraft(n)
}

// tryShare takes n bytes if that keeps the account within its share.
func (a *account) tryShare(n int64) bool {
	b := a.budget
	for {
		used := b.used.Load()
		if a.held+a.submitted.Load()+n > b.shareAt(used) {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// tryOverdraft lets one account at a time finish its request whatever is free.
// Otherwise half-read requests could fill the budget and wait for each other.
//
// Its holder may be idle or stuck for good. So while the last quarter is
// untouched, another account may take it over.
func (a *account) tryOverdraft(n int64) bool {
	b := a.budget
	if holder := b.overdraft.Load(); holder != a {
		if holder != nil && b.Share() <= 0 || !b.overdraft.CompareAndSwap(holder, a) {
			return false
		}
	}
	b.used.Add(n)
	return true
}

func (a *account) endOverdraft() {
	if a.submitted.Load() == 0 && a.budget.overdraft.CompareAndSwap(a, nil) {
		signal(a.budget.freed)
	}
}

// await blocks until it has taken n bytes, and reports false if giveUp came first.
func (a *account) await(n int64, giveUp <-chan time.Time) bool {
	recheck := time.NewTicker(recheckEvery)
	defer recheck.Stop()
	for {
		// An account with batches outstanding waits for its own, so that stuck
		// senders are not woken by every batch of the healthy ones.
		var freed chan struct{}
		if a.submitted.Load() == 0 {
			freed = a.budget.freed
		}
		select {
		case <-a.settled:
		case <-freed:
		case <-recheck.C:
		case <-giveUp:
			return false
		case <-a.budget.lifted:
			a.budget.used.Add(n)
			return true
		}
		if a.try(n) {
			signal(freed)
			return true
		}
	}
}

// settle returns the cost of a released batch.
func (a *account) settle(cost int64) {
	a.submitted.Add(-cost)
	a.budget.free(cost)
	a.endOverdraft()
	signal(a.settled)
}
