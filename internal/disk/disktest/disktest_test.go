package disktest

import (
	"errors"
	"slices"
	"syscall"
	"testing"
)

// fill writes "kept", syncs it and its name, and then writes "lost".
func fill(d *Dir) error {
	f, err := d.Create("a")
	if err != nil {
		return err
	}
	_, first := f.WriteAt([]byte("kept"), 0)
	synced := errors.Join(f.Sync(), d.Sync())
	_, second := f.WriteAt([]byte("lost"), 4)
	return errors.Join(first, synced, second, d.Rename("a", "b"))
}

func TestWhatSurvives(t *testing.T) {
	for name, c := range map[string]struct {
		before     func(*Dir)
		err        error
		end        func(*Dir) *Dir
		file, want string
	}{
		"a crash keeps what was synced":  {end: (*Dir).Crash, file: "a", want: "kept"},
		"a torn write keeps a prefix":    {end: func(d *Dir) *Dir { return d.CrashTorn(func(n int) int { return n / 2 }) }, file: "a", want: "keptlo"},
		"a kill keeps everything":        {end: (*Dir).Kill, file: "b", want: "keptlost"},
		"a kill syncs nothing":           {end: func(d *Dir) *Dir { return d.Kill().Crash() }, file: "a", want: "kept"},
		"a crash in a sync loses a name": {before: func(d *Dir) { d.CrashAt(4) }, err: ErrCrashed, end: (*Dir).Crash},
		"a failed sync keeps nothing":    {before: func(d *Dir) { d.FailSyncs(syscall.EIO) }, err: syscall.EIO, end: (*Dir).Crash},
		"a full disk takes no file":      {before: func(d *Dir) { d.FailWrites(syscall.ENOSPC) }, err: syscall.ENOSPC, end: (*Dir).Kill},
	} {
		t.Run(name, func(t *testing.T) {
			d := New()
			if c.before != nil {
				c.before(d)
			}
			if err := fill(d); !errors.Is(err, c.err) {
				t.Fatalf("got %v, want %v", err, c.err)
			}
			next := c.end(d)
			names, _ := next.List()
			if got := string(next.Contents(c.file)); got != c.want || slices.ContainsFunc(names, func(n string) bool { return n != c.file }) {
				t.Errorf("found %v and %q, want only %q with %q", names, got, c.file, c.want)
			}
			if err := d.Sync(); !errors.Is(err, ErrCrashed) {
				t.Errorf("the old run's directory gave %v", err)
			}
		})
	}
}
