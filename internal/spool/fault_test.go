package spool

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"kproxy/internal/disk/disktest"
	it "kproxy/internal/ingest/ingesttest"
)

// history is what senders were told, and what reached Kafka.
type history struct{ promised, refused, stored []string }

// live takes a spool through new segments, a dead letter, an outage, a sync, the
// end of an idle log and a shutdown, for as long as its host is up.
func (h *history) live(t *testing.T, dir *disktest.Dir, from int) {
	r, err := open(t, dir, 4<<10)
	if err != nil {
		return
	}
	send := func(n int) {
		for ; n > 0; n, from = n-1, from+2 {
			switch values := numbered(from, from+2); r.ask("t", values...) {
			case "spooled":
				h.promised = append(h.promised, values...)
			case "rejected overloaded":
				h.refused = append(h.refused, values...)
			}
			pass(settleEvery * 2 / 3)
		}
	}
	send(3)
	if r.ask("t", "bad") == "spooled" {
		h.promised = append(h.promised, "bad")
	}
	_ = r.Sync()
	pass(2 * idleFor)
	send(2)
	r.down.locked(func() { r.down.stuck["t"] = true })
	send(3)
	r.Seal()
	if r.save("saved") == nil {
		h.promised = append(h.promised, "saved")
	}
	r.Close()
	h.stored = append(h.stored, r.down.values("t")...)
}

func (h *history) check(t *testing.T, dir *disktest.Dir) {
	t.Helper()
	r := start(t, dir, roomy)
	pass(time.Second)
	stored := append(h.stored, r.down.values("t")...)
	if n := r.Status().Damaged; n > 0 {
		t.Errorf("%d records are reported as damaged", n)
	}
	if strings.Contains(string(dir.Contents(deadLetterName)), `"value":"bad","id":"too_large: it is bad"}`) {
		stored = append(stored, "bad")
	}
	last := -1
	for _, v := range h.promised {
		switch i := slices.Index(stored, v); {
		case i < 0:
			t.Errorf("%.5s was spooled, and is lost", v)
		case v == "bad" || v == "saved":
		case i < last:
			t.Errorf("the first copy of %.5s is out of order", v)
		default:
			last = i
		}
	}
	for _, v := range h.refused {
		if slices.Contains(stored, v) {
			t.Errorf("%.5s was rejected, and is delivered", v)
		}
	}
}

func TestACrashAtEveryStepLosesNothingThatWasSpooled(t *testing.T) {
	for name, restart := range map[string]func(*disktest.Dir) *disktest.Dir{
		"power cut":  (*disktest.Dir).Crash,
		"kill":       (*disktest.Dir).Kill,
		"torn write": func(d *disktest.Dir) *disktest.Dir { return d.CrashTorn(func(n int) int { return n / 2 }) },
	} {
		step := 1
		for crashed := true; crashed && !t.Failed(); step++ {
			scenario(t, fmt.Sprint(name, " at step ", step), func(t *testing.T) {
				var h history
				dir := disktest.New()
				dir.CrashAt(step)
				h.live(t, dir, 0)
				crashed = dir.Crashed()
				// The next run crashes too, somewhere from its recovery on.
				dir = restart(dir)
				dir.CrashAt(1 + step*7%23)
				h.live(t, dir, 100)
				h.check(t, dir.Crash())
			})
		}
		if step < 40 {
			t.Errorf("%s: the run had only %d steps", name, step)
		}
	}
}

// backlog returns a directory with 10 records, one a frame and four a segment.
func backlog(t *testing.T) (dir *disktest.Dir, segments []string) {
	dir = disktest.New()
	start(t, dir, 8<<10, "t").spool(numbered(0, 10)...)
	dir = dir.Crash()
	return dir, files(t, dir)
}

func TestDamage(t *testing.T) {
	const frame = headerSize + 2 + 105
	flip := func(at int) func([]byte) []byte { return func(p []byte) []byte { p[at] ^= 1; return p } }
	for name, c := range map[string]struct {
		segment  int
		harm     func([]byte) []byte
		from, to int // the records that it costs
		torn     bool
	}{
		"a torn tail":                   {2, func(p []byte) []byte { return p[:frame+50] }, 9, 10, true},
		"zeros after the tail":          {2, func(p []byte) []byte { return append(p, make([]byte, 4096)...) }, 0, 0, true},
		"a bit in a body":               {0, flip(frame + 60), 1, 2, false},
		"a bit in a length":             {1, flip(frame + 4), 5, 6, false},
		"a bit in a version":            {1, func(p []byte) []byte { p[3]++; return p }, 4, 5, false},
		"a bit in the newest segment":   {2, flip(60), 8, 9, false},
		"zeros across frames":           {1, func(p []byte) []byte { clear(p[frame+9 : 2*frame+9]); return p }, 5, 7, false},
		"an older segment cut short":    {0, func(p []byte) []byte { return p[:2*frame+1] }, 2, 4, false},
		"an older segment that is void": {1, func([]byte) []byte { return nil }, 4, 8, false},
	} {
		scenario(t, name, func(t *testing.T) {
			dir, segments := backlog(t)
			dir.Put(segments[c.segment], c.harm(dir.Contents(segments[c.segment])))
			r := start(t, dir, roomy)
			if size := len(dir.Contents(segments[2])); size%frame != 0 {
				t.Errorf("the newest segment ends within a frame, at %d", size)
			}
			r.spool(numbered(10, 11)...)
			pass(time.Second)
			it.Equal(t, r.down.values("t"), slices.Delete(numbered(0, 11), c.from, c.to)...)
			r.wantSettled()

			message, cost := "a spool file is damaged", int64(c.to-c.from)
			if c.torn {
				message, cost = "cut off the end", 0
			}
			reports := r.seen.FilterMessageSnippet(message).All()
			if len(reports) != 1 || reports[0].ContextMap()["file"] != dir.Path(segments[c.segment]) || r.Status().Damaged != cost {
				t.Errorf("%d are counted as damaged, and the log has %v", r.Status().Damaged, r.seen.All())
			}
		})
	}
	scenario(t, "a damaged cursor loses nothing", func(t *testing.T) {
		dir, _ := backlog(t)
		dir.Put(logName("t")+cursorSuffix, flip(11)(encodeCursor(2)))
		it.Equal(t, delivered(t, dir), numbered(0, 10)...)
	})
	scenario(t, "a cursor without segments is never applied to new records", func(t *testing.T) {
		dir := disktest.New()
		dir.Put(logName("t")+cursorSuffix, encodeCursor(2))
		dir.FailSyncs(syscall.EIO)
		if _, err := open(t, dir, roomy); err == nil {
			t.Error("it started although the cursor could not be removed")
		}
		dir = dir.Kill()
		start(t, dir, roomy, "t").spool("a")
		it.Equal(t, delivered(t, dir.Crash()), "a")
	})
}

func TestAFailingDisk(t *testing.T) {
	for name, c := range map[string]struct {
		fail  func(*disktest.Dir, error)
		err   error
		first string
	}{
		"full":         {(*disktest.Dir).FailWrites, syscall.ENOSPC, "rejected overloaded"},
		"failed fsync": {(*disktest.Dir).FailSyncs, syscall.EIO, "unknown timeout"},
	} {
		scenario(t, name+": nothing is spooled, and senders without replies wait", func(t *testing.T) {
			dir := disktest.New()
			r := start(t, dir, roomy, "t")
			r.spool("a")
			c.fail(dir, c.err)
			it.Equal(t, []string{r.ask("t", "x"), r.ask("t", "y")}, c.first, "rejected overloaded")
			_, _ = r.sender(false).Send("t", records("b", "c"), false)
			pass(time.Minute)
			if l := r.Status().Logs[0]; !strings.Contains(l.Problem, c.err.Error()) || time.Since(l.ProblemSince) < 59*time.Second || r.Accepting() {
				t.Errorf("the status is %+v", l)
			}
			if r.save("z") == nil {
				t.Error("records were saved")
			}
			c.fail(dir, nil)
			r.spool("d")
			it.Equal(t, delivered(t, dir.Crash()), "a", "b", "c", "d")
		})
	}
}
