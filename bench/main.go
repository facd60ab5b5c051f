// Command bench measures kproxy beside other shippers on the same work.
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
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

func main() {
	records := flag.Int64("records", 4_000_000, "records in each run")
	rounds := flag.Int("rounds", 5, "runs of each contender")
	binary := flag.String("kproxy", "", "measure this kproxy `binary` instead of building one")
	brokerAddress := flag.String(brokerFlag, "", "only serve a broker on this `address`, as the benchmark does for each run")
	flag.Parse()
	if *records < 1 || *rounds < 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "bench: takes only flags, and -records and -rounds must be at least 1")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *brokerAddress != "" {
		err = serveBroker(ctx, *brokerAddress)
	} else {
		err = benchmark(ctx, *binary, *records, *rounds)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark(ctx context.Context, binary string, records int64, rounds int) error {
	if runtime.GOOS != "linux" {
		return errors.New("CPU time and memory are read from /proc, so this runs only on Linux")
	}
	rsyslogd, err := findRsyslog()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "kproxy-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary == "" {
		binary = filepath.Join(dir, "kproxy")
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", binary, "kproxy/cmd/kproxy")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building kproxy: %w\n%s", err, output)
		}
	}

	fmt.Printf("%d rounds of %d records; %s/%s, %d CPUs shared by sender, contender and broker (kfake)\n",
		rounds, records, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range scenarios(binary, rsyslogd) {
		results, err := runRounds(ctx, dir, s, records, rounds)
		if err != nil {
			return err
		}
		fmt.Printf("\n%s: median (least to most)\n\n", s.title)
		if err := printTable(os.Stdout, results); err != nil {
			return err
		}
	}
	return nil
}

// scenarios lists what is measured. Ratios are of a scenario's first contender
// to each of the others.
func scenarios(kproxyBinary, rsyslogd string) []scenario {
	return []scenario{{
		title:      "100-byte lines over 4 connections",
		send:       sendLines(4, 100),
		contenders: []contender{kproxy(kproxyBinary, "lines"), rsyslog(rsyslogd)},
	}}
}
