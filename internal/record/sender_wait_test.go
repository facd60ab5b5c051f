package record

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kproxy/internal/budget"
)

// fillSharedPart leaves only the reserve free, as a batch that has long been stuck would.
func (s *testSink) fillSharedPart() (release func()) {
	var account budget.Account
	account.Open(s.budget)
	account.Force(s.budget.Shared())
	account.Submit(s.budget.Shared())
	time.Sleep(time.Minute)
	return func() { account.Settle(s.budget.Shared()) }
}

// keepRetrying starts senders that read size bytes, do something with them, and begin again.
// Each keeps a small buffer between its requests, as a connection does.
func (s *testSink) keepRetrying(senders, size int, use func(*Sender)) (stop func()) {
	var running sync.WaitGroup
	var stopped atomic.Bool
	for range senders {
		running.Go(func() {
			sender := s.connect(true)
			if sender.Hold(4096) != nil {
				return
			}
			defer sender.Unhold(4096)
			for ; !stopped.Load(); time.Sleep(100 * time.Millisecond) {
				sender.Begin()
				if sender.Hold(size) == nil {
					time.Sleep(time.Millisecond)
					use(sender)
					sender.Unhold(size)
				}
			}
		})
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func TestRequestsThatCannotGoOnDoNotKeepTheOverdraft(t *testing.T) {
	records, many := ofSize(1<<20), slices.Repeat(ofSize(0), testLimit*3/8/recordOverhead)
	waits := map[string]func(*Sender){
		"a stuck topic":               func(s *Sender) { _, _ = s.Prepare("stuck", records) }, // It is refused.
		"a crowded topic":             func(s *Sender) { _ = s.Admit("crowded") },             // It is refused.
		"a silent peer":               func(s *Sender) { s.AwaitPeer(nil, time.Now().Add(-time.Second)) },
		"room for a very large batch": func(s *Sender) { _, _ = s.Prepare("flowing", many) }, // It is refused.
	}
	for name, wait := range waits {
		for _, size := range []int{256 << 10, testLimit / 4} {
			withBudget(t, fmt.Sprintf("%d bytes each that wait for %s", size, name), func(t *testing.T, s *testSink) {
				defer s.fillSharedPart()()
				defer s.keepRetrying(100, size, wait)()
				time.Sleep(time.Second)
				for range 10 {
					start := time.Now()
					if err := s.request(4); err != nil || time.Since(start) > 3*time.Second {
						t.Fatalf("a healthy request got %v after %v", err, time.Since(start))
					}
					if used := s.budget.Used(); used > testLimit+int64(size) {
						t.Fatalf("%d bytes are taken, which is more than one request beyond the budget", used)
					}
				}
			})
		}
	}
}

func TestARequestForANewTopicIsNotRefusedForPassingTheOverdraftOn(t *testing.T) {
	withBudget(t, "while the reserve has room", func(t *testing.T, s *testSink) {
		defer s.fillSharedPart()()
		sender := s.connect(true)
		hold(t, sender, 1<<20)
		defer sender.Unhold(1 << 20)
		other := make(chan *Error)
		go func() { other <- s.request(1) }()
		time.Sleep(time.Millisecond)
		if !sender.MemoryWanted() {
			t.Error("nobody waits for the overdraft, so this shows nothing")
		}
		time.AfterFunc(100*time.Millisecond, func() { s.lookedUp.Store(true) })
		b, err := sender.Send("new", ofSize(1<<20), false)
		if otherErr := <-other; err != nil || otherErr != nil {
			t.Fatalf("it got %v, and the other request got %v", err, otherErr)
		}
		b.Release()
	})
}

func TestRequestsWaitForAPeerThatAnswersSoon(t *testing.T) {
	withBudget(t, "although together they want more than the reserve", func(t *testing.T, s *testSink) {
		defer s.fillSharedPart()()
		asked, answered := time.Now(), make(chan struct{})
		time.AfterFunc(20*time.Millisecond, func() { close(answered) })
		var requests sync.WaitGroup
		for range 20 {
			requests.Go(func() {
				sender := s.connect(true)
				if err := sender.Hold(1 << 20); err != nil {
					t.Error(err)
					return
				}
				defer sender.Unhold(1 << 20)
				time.Sleep(time.Millisecond)
				sender.AwaitPeer(answered, asked)
				if waited := time.Since(asked); waited < 20*time.Millisecond {
					t.Errorf("a request gave up after %v", waited)
				}
			})
		}
		requests.Wait()
	})
}

func TestVeryLargeRequestsThatFlowWaitForEachOther(t *testing.T) {
	withBudget(t, "although others want memory meanwhile", func(t *testing.T, s *testSink) {
		many := slices.Repeat(ofSize(0), testLimit/2/recordOverhead)
		var requests sync.WaitGroup
		for range 12 {
			requests.Go(func() {
				sender := s.connect(true)
				if err := sender.Hold(2 << 20); err != nil {
					t.Error(err)
					return
				}
				defer sender.Unhold(2 << 20)
				b, err := sender.Prepare("flowing", many)
				if err != nil {
					t.Error(err)
					return
				}
				time.Sleep(400 * time.Millisecond) // Kafka takes this long.
				b.Release()
			})
		}
		requests.Wait()
	})
}
