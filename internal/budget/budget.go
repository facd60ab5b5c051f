// Package budget bounds the memory that all records take together, and shares
// it out so that nothing which is stuck can stop what still flows.
//
// Three quarters of a budget are shared. Anything may take from them, but only
// while it is smaller than what it leaves free there. So one stuck connection or
// topic takes at most three eighths, and a second finds room beside it.
//
// The last quarter is the reserve. It is lent only to a sender that has nothing
// outstanding and is not stuck, so it soon comes back. Small amounts are lent to
// many at once. A large amount is an overdraft, which one sender has at a time.
package budget

import (
	"sync"
	"sync/atomic"
	"time"
)

// veryLargeStallAfter is StallAfter for very large batches, each of which takes a while to write.
const veryLargeStallAfter = 5 * time.Second

// Budget is an amount of memory. Senders take from it through an Account each.
type Budget struct {
	limit     int64
	used      atomic.Int64
	submitted atomic.Int64 // the part of used that is batches, and not input
	overdrawn atomic.Int64 // the part of used that accounts have taken past the shared part, other than in small loans

	starved atomic.Int64  // how many accounts wait that could use the reserve
	freed   chan struct{} // wakes one of those, which wakes the next

	overdrawing sync.Mutex              // keeps two accounts from taking the same turn
	overdraft   atomic.Pointer[Account] // the account that has it, or nil
	overdrawnAt atomic.Int64            // when that last used it, in Unix nanoseconds
	veryLargeAt atomic.Int64            // when a very large batch was last submitted, in Unix nanoseconds

	lifted chan struct{}
	lift   sync.Once
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget {
	return &Budget{limit: limit, freed: make(chan struct{}, 1), lifted: make(chan struct{})}
}

// Limit is the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Used is how much of it is taken.
func (b *Budget) Used() int64 { return b.used.Load() }

// Shared is the size of the part that is not the reserve.
func (b *Budget) Shared() int64 { return b.limit - b.limit/4 }

// Share is the most that one stuck connection or topic may hold now.
func (b *Budget) Share() int64 { return b.Shared() - b.used.Load() }

// HardShare is the most that a topic may hold now, even if only some of its
// partitions are stuck. It is reached by senders that could not be stopped
// before their records' partitions were known.
func (b *Budget) HardShare() int64 { return b.Share() + b.limit/8 }

// Wanted reports whether a sender that is not stuck is waiting for memory.
// Whatever holds input that it cannot use soon should then let go of it.
func (b *Budget) Wanted() bool { return b.starved.Load() > 0 }

// Lift ends all waits for room, for good. At the end of a shutdown it lets
// listeners take what the kernel still holds, so that it is accounted for.
func (b *Budget) Lift() { b.lift.Do(func() { close(b.lifted) }) }

// Lifted is closed by Lift.
func (b *Budget) Lifted() <-chan struct{} { return b.lifted }

// takeBelow takes n bytes if that leaves the total used at no more than ceiling.
func (b *Budget) takeBelow(n, ceiling int64) bool {
	for {
		used := b.used.Load()
		if used+n > ceiling {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// lendSmall lends n bytes to an account that holds some already. Small loans stop
// half-way through the reserve. Those that get stuck then leave room for overdrafts.
// Overdrafts do not count here, so one that gets stuck stops no small request.
func (b *Budget) lendSmall(n, held int64) bool {
	small := min(b.limit/16, 128<<10)
	return held+n <= small && b.takeBelow(n, b.limit-b.limit/8+b.overdrawn.Load())
}

// mayOverdraw reports whether a batch of n bytes is a safe overdraft. The largest record with its
// neighbours always is. More than that must fit the shared part beside the other batches,
// since it would use up the reserve if it got stuck.
func (b *Budget) mayOverdraw(n int64) bool {
	others := b.submitted.Load()
	return !b.isVeryLarge(n) || others == 0 || others+n <= b.Shared()
}

func (b *Budget) isVeryLarge(n int64) bool { return n > b.limit/4+b.limit/16 }

// veryLargeBatchesFlow reports whether one found room lately. The next is then worth waiting for.
func (b *Budget) veryLargeBatchesFlow() bool {
	return time.Since(time.Unix(0, b.veryLargeAt.Load())) < veryLargeStallAfter
}

// force takes n bytes for an account, whatever is free.
func (b *Budget) force(a *Account, n int64) {
	past := min(n, b.used.Add(n)-b.Shared())
	if past > 0 {
		a.overdrawn.Add(past)
		b.overdrawn.Add(past)
	}
}

// repay lowers what an account has overdrawn to what it still has.
func (b *Budget) repay(a *Account, has int64) {
	for {
		owed := a.overdrawn.Load()
		if owed <= has {
			return
		}
		if a.overdrawn.CompareAndSwap(owed, has) {
			b.overdrawn.Add(has - owed)
			return
		}
	}
}

// overdraw lets one account at a time finish its request, whatever is free.
// Otherwise half-read requests could fill the budget and wait for each other.
func (b *Budget) overdraw(a *Account, n int64) bool {
	b.overdrawing.Lock()
	defer b.overdrawing.Unlock()
	if holder := b.overdraft.Load(); holder != a {
		if holder != nil && !b.mayTakeOverdraftOver() {
			return false
		}
		if !b.overdraft.CompareAndSwap(holder, a) {
			return false
		}
	}
	b.overdrawnAt.Store(time.Now().UnixNano())
	b.force(a, n)
	return true
}

// mayTakeOverdraftOver reports whether the overdraft may change hands although its
// holder has not given it back. The holder may be idle, or its topic may have got stuck.
func (b *Budget) mayTakeOverdraftOver() bool {
	if b.Share() > 0 {
		return true
	}
	unusedFor := time.Since(time.Unix(0, b.overdrawnAt.Load()))
	return unusedFor >= StallAfter && !b.isAllTaken()
}

func (b *Budget) isAllTaken() bool { return b.used.Load() >= b.limit }

// offerOverdraft makes the overdraft count as long unused, until it is next used.
func (b *Budget) offerOverdraft() {
	b.overdrawnAt.Store(0)
	signal(b.freed)
}

func (b *Budget) endOverdraft(a *Account) {
	if b.overdraft.Load() == a && b.overdraft.CompareAndSwap(a, nil) {
		signal(b.freed)
	}
}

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
