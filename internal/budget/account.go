package budget

import (
	"sync/atomic"
	"time"
)

const (
	// Window is how much a sender may have outstanding while records flow.
	// More would add memory and latency, and no speed.
	Window = 4 << 20
	// StallAfter is how long a sender must stand still to be taken for stuck.
	StallAfter = time.Second
	// RecheckEvery bounds a wait for a change that nothing announces.
	RecheckEvery = 250 * time.Millisecond
)

// Account is one sender's part of a budget. Memory that it takes is first held,
// as input. Submit makes it a batch's, and Settle gives that back.
//
// Only Grow and Settle may be called from other goroutines than the sender's.
type Account struct {
	budget    *Budget
	held      int64
	submitted atomic.Int64
	overdrawn atomic.Int64
	settled   chan struct{}
	fullSince time.Time // when the window filled; zero while it has room
}

// Need is a request for memory.
type Need struct {
	Bytes int64
	// Batch says that the memory is for a batch, which unlike input cannot be made to give way.
	Batch bool
	// Stuck reports whether the memory is for records that could not go on to
	// Kafka now. It is asked only once the shared part has no room, and may be nil.
	Stuck func() bool
	// Urgent skips the window. It is for a sender that cannot be slowed.
	Urgent bool
	// Yields makes a wait that is stuck give up while its input is wanted by others.
	Yields bool
}

func (n Need) isStuck() bool { return n.Stuck != nil && n.Stuck() }

// Open makes a the account of a new sender.
func (a *Account) Open(b *Budget) {
	a.budget = b
	a.settled = make(chan struct{}, 1)
}

// Held is how much input the account holds.
func (a *Account) Held() int64 { return a.held }

// Try takes what is needed if the rules allow it now.
func (a *Account) Try(need Need) bool {
	if !need.Urgent && !a.windowAllows() {
		return false
	}
	if a.TryShared(need.Bytes) {
		return true
	}
	if !a.mayBorrow(need) || need.Batch && !a.budget.mayOverdraw(need.Bytes) {
		return false
	}
	if !a.budget.lendSmall(need.Bytes, a.held) && !a.budget.overdraw(a, need.Bytes) {
		return false
	}
	a.held += need.Bytes
	return true
}

// windowAllows reports whether the sender may have more outstanding. One whose
// window stays full is stuck, and may then read on into its share.
func (a *Account) windowAllows() bool {
	if a.submitted.Load() <= Window {
		a.fullSince = time.Time{}
		return true
	}
	if a.fullSince.IsZero() {
		a.fullSince = time.Now()
	}
	return time.Since(a.fullSince) >= StallAfter
}

// TryShared takes n bytes if the account then still is within its share.
func (a *Account) TryShared(n int64) bool {
	own := a.held + a.submitted.Load()
	if !a.budget.takeBelow(n, a.budget.Shared()-own) {
		return false
	}
	a.held += n
	return true
}

// mayBorrow reports whether the reserve is open to a need, or is likely to be soon.
func (a *Account) mayBorrow(need Need) bool {
	if a.submitted.Load() > 0 || need.isStuck() {
		return false
	}
	return !need.Batch || a.budget.mayOverdraw(need.Bytes) || a.budget.veryLargeBatchesFlow()
}

// Force takes n bytes, whatever is free.
func (a *Account) Force(n int64) {
	a.budget.force(a, n)
	a.held += n
}

// Await blocks until it has taken what is needed, and reports false if it gave up.
func (a *Account) Await(need Need, giveUp <-chan time.Time) bool {
	recheck := time.NewTicker(RecheckEvery)
	defer recheck.Stop()
	starved := false
	defer func() { a.setStarved(&starved, false) }()
	for {
		// Any other account waits for its own batches, or looks again later.
		// So stuck senders are not woken by every batch of the healthy ones.
		var freed chan struct{}
		a.setStarved(&starved, a.mayBorrow(need))
		if starved {
			freed = a.budget.freed
		} else if need.Yields && !a.StandAside() {
			return false
		}
		select {
		case <-a.settled:
		case <-freed:
		case <-recheck.C:
			stillStuck := need.Yields && !starved && !a.mayBorrow(need)
			if stillStuck && a.ShouldYield() {
				return false
			}
		case <-giveUp:
			return false
		case <-a.budget.lifted:
			a.Force(need.Bytes)
			return true
		}
		if a.Try(need) {
			signal(freed)
			return true
		}
	}
}

// setStarved keeps the budget's count of starved accounts.
func (a *Account) setStarved(was *bool, is bool) {
	switch {
	case is && !*was:
		a.budget.starved.Add(1)
	case *was && !is:
		a.budget.starved.Add(-1)
	}
	*was = is
}

// ShouldYield reports whether the account holds input while others want memory.
func (a *Account) ShouldYield() bool { return a.held > 0 && a.budget.Wanted() }

// StandAside comes before a wait that the overdraft cannot shorten, by a sender that can be refused. It
// lets the overdraft pass on at once. Otherwise each such request would keep all others from it for a while.
// It reports false if the sender must give up instead, because the overdraft cannot pass until its input is freed.
func (a *Account) StandAside() bool {
	// A sender with batches outstanding waits for those, and its turn ends when they are settled.
	if a.budget.overdraft.Load() != a || a.submitted.Load() > 0 {
		return true
	}
	mustGiveUp := a.budget.isAllTaken() && a.ShouldYield()
	a.budget.offerOverdraft()
	return !mustGiveUp
}

// Free gives back n bytes that were held.
func (a *Account) Free(n int64) {
	a.held -= n
	a.budget.repay(a, a.held+a.submitted.Load())
	a.budget.free(n)
	if a.held == 0 && a.submitted.Load() == 0 {
		a.budget.endOverdraft(a)
	}
}

// Submit turns n bytes that were held into the cost of a batch.
func (a *Account) Submit(n int64) {
	if a.budget.isVeryLarge(n) {
		a.budget.veryLargeAt.Store(time.Now().UnixNano())
	}
	a.held -= n
	a.submitted.Add(n)
	a.budget.submitted.Add(n)
}

// Grow adds n bytes to the cost of a batch, whatever is free.
func (a *Account) Grow(n int64) {
	a.budget.force(a, n)
	a.submitted.Add(n)
	a.budget.submitted.Add(n)
}

// Settle gives back the cost of a batch.
func (a *Account) Settle(cost int64) {
	left := a.submitted.Add(-cost)
	a.budget.submitted.Add(-cost)
	a.budget.repay(a, left)
	a.budget.free(cost)
	if left == 0 {
		a.budget.endOverdraft(a)
	}
	signal(a.settled)
}
