// Command bench measures kproxy beside other shippers on the same work, and under
// faults. Its arguments name the benchmarks to run; without any it runs them all.
//
// A scenario is a kind of work and the contenders that can do it. Every run
// gets a fresh broker and a fresh contender, and the contenders take turns
// within each round, so that a machine whose speed drifts treats them alike.
// Only ratios from one invocation can be compared. It needs Linux's /proc.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// options are what the flags choose.
type options struct {
	binary, dir         string
	records             int64
	rounds              int
	bufferMiB, spoolMiB int64
	idle                int
	names               int64
	settle              time.Duration
}

func (o options) setup(topics ...string) setup {
	return setup{binary: o.binary, topics: topics, bufferMiB: o.bufferMiB}
}

func benchmarks() map[string]func(context.Context, options) error {
	return map[string]func(context.Context, options) error{
		"lines": benchLines, "spool": benchSpool, "drain": benchDrain, "outage": benchOutage, "stuck": benchStuck,
		"crowd": benchCrowd, "names": benchNames,
	}
}

func main() {
	var o options
	flag.Int64Var(&o.records, "records", 4_000_000, "records in each run of lines, spool and stuck")
	flag.IntVar(&o.rounds, "rounds", 5, "runs of each contender")
	flag.Int64Var(&o.bufferMiB, "buffer-mib", 256, "buffer_bytes, except in lines")
	flag.Int64Var(&o.spoolMiB, "spool-mib", 2048, "the larger spool of drain")
	flag.DurationVar(&o.settle, "settle", 10*time.Second, "how long outage leaves kproxy idle before its last look")
	flag.IntVar(&o.idle, "idle", 10_000, "idle connections in crowd; a tenth as many trickle")
	flag.Int64Var(&o.names, "names", 1_000_000, "unknown topics in names")
	flag.StringVar(&o.binary, "kproxy", "", "measure this kproxy `binary` instead of building one")
	brokerAddress := flag.String(brokerFlag, "", "only serve a broker on this `address`, as the benchmark does for each run")
	flag.Parse()
	names, all := flag.Args(), slices.Sorted(maps.Keys(benchmarks()))
	unknown := slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(all, name) })
	if unknown || min(o.records, int64(o.rounds), o.bufferMiB, o.spoolMiB, int64(o.idle), o.names) < 1 {
		fmt.Fprintln(os.Stderr, "bench: takes flags, whose numbers must be at least 1, and then any of", all)
		os.Exit(2)
	}
	if len(names) == 0 {
		names = all
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *brokerAddress != "" {
		err = serveBroker(ctx, *brokerAddress)
	} else {
		err = benchmark(ctx, o, names)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark(ctx context.Context, o options, names []string) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("CPU time and memory are read from /proc, so this runs only on Linux")
	}
	if o.dir, err = os.MkdirTemp("", "kproxy-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.dir)
	if o.binary == "" {
		o.binary = filepath.Join(o.dir, "kproxy")
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", o.binary, "kproxy/cmd/kproxy")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building kproxy: %w\n%s", err, output)
		}
	}

	fmt.Printf("%s/%s, %d CPUs shared by sender, contender and broker (kfake)\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, name := range names {
		if err := benchmarks()[name](ctx, o); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func benchLines(ctx context.Context, o options) error {
	rsyslogd, err := findRsyslog()
	if err != nil {
		return err
	}
	return compare(ctx, o, scenario{
		title:      "100-byte lines over 4 connections",
		send:       sendLines(100),
		contenders: []contender{kproxy(o.binary, "lines"), rsyslog(rsyslogd)},
	})
}
