package record

import (
	"time"

	"kproxy/internal/budget"
)

// These are the things that a sender may wait for: its topic, its rate limit, memory and a peer.

// Admit refuses a topic that the sender may not use, and blocks while the sink
// has no room for it. Send does so too. A listener that knows the topic calls
// Admit before it reads.
func (s *Sender) Admit(topic string) *Error {
	if s.permit != nil {
		if err := s.permit.Check(topic); err != nil {
			return err
		}
	}
	room := s.sink.Crowded(topic, s.origin.Policy)
	if room == nil {
		return nil
	}
	if s.waitByPolicy(func(giveUp <-chan time.Time) bool { return s.awaitTopic(topic, room, giveUp) }) {
		return nil
	}
	return Errorf(Overloaded, "topic %q has used its share of the buffer or the spool; 'kproxy status' says what it waits for", topic)
}

// awaitTopic blocks until the topic is not crowded. A sender that can be refused
// gives up early if others want the memory that its input takes.
func (s *Sender) awaitTopic(topic string, room <-chan struct{}, giveUp <-chan time.Time) bool {
	var recheck <-chan time.Time
	if s.origin.WhenFull == Refuse && s.account.Held() > 0 {
		if !s.account.StandAside() {
			return false
		}
		ticker := time.NewTicker(budget.RecheckEvery)
		defer ticker.Stop()
		recheck = ticker.C
	}
	for room != nil {
		select {
		case <-room:
			room = s.sink.Crowded(topic, s.origin.Policy)
		case <-recheck:
			if s.account.ShouldYield() {
				return false
			}
		case <-s.budget.Lifted():
			return true
		case <-giveUp:
			return false
		}
	}
	return true
}

// AwaitRoom blocks until the topic and the budget have room for a batch of that cost, and
// keeps it for the next TryPrepare. It reports false if that takes too long, or if the
// budget has been lifted, which is not meant for records that are safe where they are.
func (s *Sender) AwaitRoom(topic string, cost int64, within time.Duration) bool {
	timer := time.NewTimer(within)
	defer timer.Stop()
	need := budget.Need{Bytes: cost, Stuck: func() bool { return s.sink.Stuck(topic, nil, s.origin.Policy) }}
	if !s.awaitTopic(topic, s.sink.Crowded(topic, s.origin.Policy), timer.C) {
		return false
	}
	if !s.account.Try(need) && !s.account.Await(need, timer.C) {
		return false
	}
	s.awaited += cost
	select {
	case <-s.budget.Lifted():
		s.GiveRoomBack()
		return false
	default:
		return true
	}
}

// GiveRoomBack frees what AwaitRoom has kept.
func (s *Sender) GiveRoomBack() {
	if s.awaited > 0 {
		s.account.Free(s.awaited)
		s.awaited = 0
	}
}

// AwaitPeer blocks until done is closed, for a sender that can be refused. It leaves half of the reply
// timeout for Kafka. It gives up early in a shutdown, and if others want the memory that its input takes.
// A peer that has only just been asked is not yet taken for slow.
func (s *Sender) AwaitPeer(done <-chan struct{}, asked time.Time) {
	select {
	case <-done:
		return
	default:
	}
	isSlow := time.Since(asked) >= budget.RecheckEvery
	if isSlow && !s.account.StandAside() {
		return
	}
	start := time.Now()
	defer func() { s.waited += time.Since(start) }()
	giveUp, recheck := time.After(s.timeout/2-s.waited), time.Tick(budget.RecheckEvery)
	for {
		select {
		case <-recheck:
			if s.account.StandAside() && !s.account.ShouldYield() {
				continue
			}
		case <-done:
		case <-giveUp:
		case <-s.budget.Lifted():
		}
		return
	}
}

// pace keeps the sender within its rate.
func (s *Sender) pace(n int) *Error {
	if s.permit == nil {
		return nil
	}
	return s.permit.Take(n, s.origin.WhenFull == Wait)
}

// reserve takes memory from the budget.
func (s *Sender) reserve(need budget.Need) *Error {
	need.Urgent = s.origin.WhenFull == Drop
	if s.account.Try(need) {
		return nil
	}
	if s.waitByPolicy(func(giveUp <-chan time.Time) bool { return s.account.Await(need, giveUp) }) {
		return nil
	}
	if s.origin.WhenFull == Drop || s.waited < s.timeout {
		return Errorf(Overloaded, "no room in the buffer")
	}
	return Errorf(Overloaded, "no room in the buffer within %v", s.timeout)
}

// waitByPolicy runs wait for as long as the policy allows, and reports whether it
// succeeded. wait must give up when its channel fires.
func (s *Sender) waitByPolicy(wait func(giveUp <-chan time.Time) bool) bool {
	if s.origin.WhenFull == Drop {
		return false
	}
	if s.origin.WhenFull == Wait {
		return wait(nil)
	}
	start := time.Now()
	timer := time.NewTimer(s.timeout - s.waited)
	defer timer.Stop()
	ok := wait(timer.C)
	s.waited += time.Since(start)
	return ok
}
