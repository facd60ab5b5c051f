package record

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"kproxy/internal/budget"
	"kproxy/internal/fakeclock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testLimit   = 32 << 20
	testTimeout = 10 * time.Second
)

// testSink writes at once, except to the topic "stuck". The topic "crowded" never has
// room, and the topic "new" counts as stuck until it has been looked up.
type testSink struct {
	budget   *budget.Budget
	rejected atomic.Int64
	lookedUp atomic.Bool
	mu       sync.Mutex
	stuck    []*Batch
	freed    bool
}

func (*testSink) Crowded(topic string, _ Policy) <-chan struct{} {
	if topic == "crowded" {
		return make(chan struct{})
	}
	return nil
}

func (s *testSink) Stuck(topic string, _ []Record, _ Policy) bool {
	return topic == "stuck" || topic == "new" && !s.lookedUp.Load()
}

func (s *testSink) MayDivert(string) bool                      { return false }
func (s *testSink) Reject(_ Origin, _ string, n int, _ *Error) { s.rejected.Add(int64(n)) }

func (s *testSink) Submit(b *Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.Topic == "stuck" && !s.freed {
		s.stuck = append(s.stuck, b)
		return
	}
	b.Answer()
	b.Release()
}

func (s *testSink) connect(replies bool) *Sender {
	policy := WithoutReplies()
	if replies {
		policy = WithReplies()
	}
	return NewSender(s, s.budget, Origin{Policy: policy}, testTimeout)
}

// flood starts a connection that sends more than the budget to the stuck topic.
func (s *testSink) flood() {
	go func() {
		sender, records := s.connect(false), ofSize(60_000)
		for range testLimit / 60_000 {
			_, _ = sender.Send("stuck", records, false) // never fails without replies
		}
	}()
}

// request reads a body in steps of a MiB, and sends a record of that size.
func (s *testSink) request(mib int) *Error {
	sender := s.connect(true)
	for range mib {
		if err := sender.Hold(1 << 20); err != nil {
			return err
		}
		defer sender.Unhold(1 << 20)
		time.Sleep(time.Millisecond) // on the fake clock: lets other requests read too
	}
	return send(sender, mib<<20)
}

func send(sender *Sender, size int) *Error {
	b, err := sender.Send("flowing", ofSize(size), false)
	if b != nil {
		b.Release()
	}
	return err
}

func hold(t *testing.T, sender *Sender, n int) {
	t.Helper()
	if err := sender.Hold(n); err != nil {
		t.Fatal(err)
	}
}

func ofSize(n int) []Record { return []Record{New(nil, make([]byte, n))} }

// withBudget runs a subtest on a fake clock, and checks that all is given back.
func withBudget(t *testing.T, name string, test func(*testing.T, *testSink)) {
	t.Run(name, func(t *testing.T) {
		fakeclock.Test(t, func(t *testing.T) {
			s := &testSink{budget: budget.New(testLimit)}
			test(t, s)
			s.mu.Lock()
			s.freed = true
			for _, b := range s.stuck {
				b.Release()
			}
			s.mu.Unlock()
			time.Sleep(time.Minute)
			if used := s.budget.Used(); used != 0 {
				t.Errorf("%d bytes are still taken", used)
			}
		})
	})
}

func (s *testSink) wantUsed(t *testing.T, about int64) {
	t.Helper()
	if used := s.budget.Used(); used < about-256<<10 || used > about+128<<10 {
		t.Errorf("%d bytes are taken, want about %d", used, about)
	}
}

func TestBudget(t *testing.T) {
	withBudget(t, "a connection stops at its window, and when stuck at three eighths", func(t *testing.T, s *testSink) {
		s.flood()
		time.Sleep(budget.StallAfter / 2)
		s.wantUsed(t, budget.Window)
		time.Sleep(time.Minute)
		s.wantUsed(t, testLimit*3/8)
		s.flood()
		time.Sleep(time.Minute)
		s.wantUsed(t, testLimit*3/8+testLimit*3/16)
	})
	withBudget(t, "many stuck connections leave room for small and large requests", func(t *testing.T, s *testSink) {
		for range 20 {
			s.flood()
		}
		time.Sleep(time.Minute)
		if used := s.budget.Used(); used > testLimit*3/4+20*64<<10 {
			t.Errorf("%d bytes are taken", used)
		}
		start := time.Now()
		if small, large := send(s.connect(true), 100), s.request(4); small != nil || large != nil || time.Since(start) > time.Second {
			t.Errorf("got %v and %v after %v", small, large, time.Since(start))
		}
	})
	withBudget(t, "large batches that looked healthy and got stuck leave room for others", func(t *testing.T, s *testSink) {
		var taken []*Batch
		take := func(records []Record) {
			if b, err := s.connect(true).Prepare("flowing", records); err == nil {
				taken = append(taken, b)
			}
		}
		many := slices.Repeat(ofSize(0), testLimit*11/16/recordOverhead)
		take(many)
		take(many)
		if err := s.request(8); err != nil {
			t.Errorf("beside two large requests, the largest record got %v", err)
		}
		take(ofSize(testLimit / 4))
		take(ofSize(testLimit / 4))
		if err := send(s.connect(true), 100); err != nil || s.budget.Used() < testLimit {
			t.Errorf("with %d bytes taken, a small record got %v", s.budget.Used(), err)
		}
		for _, b := range taken {
			b.Release()
		}
	})
	withBudget(t, "half-read requests that want many times the budget all finish", func(t *testing.T, s *testSink) {
		var requests sync.WaitGroup
		for range 24 {
			requests.Go(func() {
				if err := s.request(4); err != nil {
					t.Error(err)
				}
			})
		}
		time.Sleep(2 * time.Millisecond)
		if used := s.budget.Used(); used > testLimit {
			t.Errorf("%d bytes are taken", used)
		}
		requests.Wait()
	})
	withBudget(t, "a connection that overdrew and went idle does not keep others from large requests", func(t *testing.T, s *testSink) {
		idle := s.connect(false)
		hold(t, idle, 4096)
		hold(t, idle, testLimit*7/8)
		idle.Unhold(testLimit * 7 / 8)
		if err := s.request(13); err != nil {
			t.Error(err)
		}
		idle.Unhold(4096)
	})
	withBudget(t, "a full budget refuses a request at its timeout, and lifting it frees a connection without replies", func(t *testing.T, s *testSink) {
		hog := s.connect(false)
		hold(t, hog, testLimit)
		start := time.Now()
		if err := send(s.connect(true), 1<<20); err == nil || err.Code != Overloaded || time.Since(start) != testTimeout || s.rejected.Load() != 1 {
			t.Errorf("got %v after %v, with %d rejected", err, time.Since(start), s.rejected.Load())
		}
		time.AfterFunc(time.Hour, s.budget.Lift)
		if err := send(s.connect(false), 1<<20); err != nil || time.Since(start) < time.Hour {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		hog.Unhold(testLimit)
	})
	withBudget(t, "a request that would reach into the last quarter is too large at once", func(t *testing.T, s *testSink) {
		records := slices.Repeat(ofSize(0), testLimit*3/4/recordOverhead+1)
		if _, err := s.connect(true).Send("flowing", records, false); err == nil || err.Code != TooLarge {
			t.Errorf("got %v", err)
		}
	})
	withBudget(t, "a batch keeps its own copy of the bytes", func(t *testing.T, s *testSink) {
		input := []byte("abc")
		r := New(input[:1], input[1:2])
		r.Headers = []Header{{"h", input[2:]}}
		if _, err := s.connect(false).Send("stuck", []Record{r}, false); err != nil {
			t.Fatal(err)
		}
		clear(input)
		if got := s.stuck[0].Records[0]; string(got.Key)+string(got.Value)+string(got.Headers[0].Value) != "abc" {
			t.Errorf("the batch holds %+v", got)
		}
	})
}
