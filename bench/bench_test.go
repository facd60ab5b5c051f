package main

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

func TestTableGivesMediansAndRatiosByRound(t *testing.T) {
	run := func(seconds, mib int64) sample {
		d := time.Duration(seconds) * time.Second
		return sample{records: 1e6, elapsed: d, cpu: d / 2, peakRSS: mib << 20}
	}
	var got strings.Builder
	err := printTable(&got, []result{
		{"a", []sample{run(4, 10), run(1, 30), run(2, 20)}},
		{"b", []sample{run(4, 40), run(5, 40), run(8, 40)}},
	})
	const want = `        thousand records/s    CPU µs/record         peak RSS MiB
a       500 (250 to 1000)     1.00 (0.50 to 2.00)   20 (10 to 30)
b       200 (125 to 250)      2.50 (2.00 to 4.00)   40 (40 to 40)
a / b   4.00 (1.00 to 5.00)   0.25 (0.20 to 1.00)   0.50 (0.25 to 0.75)
`
	if err != nil || got.String() != want {
		t.Errorf("got error %v and\n%s\nwant\n%s", err, &got, want)
	}
}

func TestUsageIsReadFromProc(t *testing.T) {
	got, err := parseUsage("7 (a (b) c) S 1 7 7 0 -1 4194560 900 0 0 0 120 30 5 5 20 0", "VmPeak:\t9 kB\nVmHWM:\t  2048 kB\nVmRSS:\t1 kB\n")
	if want := (usage{cpu: 1500 * time.Millisecond, peakRSS: 2 << 20}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestSenderSplitsAnUnevenCountIntoWholeLines(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	const records = 3003
	sent := make(chan error, 1)
	go func() { sent <- sendLines(100)(t.Context(), l.Addr().String(), records) }()

	var got strings.Builder
	for range connections {
		conn, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.Copy(&got, conn)
		conn.Close()
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := <-sent; err != nil {
		t.Fatal(err)
	}
	if got.String() != strings.Repeat(strings.Repeat("x", 100)+"\n", records) {
		t.Errorf("got %d bytes in %d lines, want %d lines of 100 bytes", got.Len(), strings.Count(got.String(), "\n"), records)
	}
}
