package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	// warmUpRecords go first and are not timed, so that no contender is charged
	// for finding the broker and getting a producer id.
	warmUpRecords = 10_000
	runTimeout    = 5 * time.Minute
)

type scenario struct {
	title      string
	send       sender
	contenders []contender
}

// sample is what one run measured.
type sample struct {
	records int64
	elapsed time.Duration // From the first connection until the broker had every record.
	cpu     time.Duration // The contender's user and system time meanwhile.
	peakRSS int64         // Bytes.
}

// result holds one contender's samples, by round.
type result struct {
	name    string
	samples []sample
}

// compare runs a scenario, and prints the ratios of its first contender to each of the others.
func compare(ctx context.Context, o options, s scenario) error {
	results, err := runRounds(ctx, o.dir, s, o.records, o.rounds)
	if err != nil {
		return err
	}
	fmt.Printf("\n%s: %d rounds of %d records, median (least to most)\n\n", s.title, o.rounds, o.records)
	return printTable(os.Stdout, results)
}

func runRounds(ctx context.Context, dir string, s scenario, records int64, rounds int) ([]result, error) {
	results := make([]result, len(s.contenders))
	for round := range rounds {
		for turn := range s.contenders {
			i := (round + turn) % len(s.contenders) // Each in turn goes first.
			c := s.contenders[i]
			got, err := runOnce(ctx, dir, s.send, c, records)
			if err != nil {
				return nil, fmt.Errorf("%s, round %d, %s: %w", s.title, round+1, c.name, err)
			}
			fmt.Fprintf(os.Stderr, "round %d: %s took %s\n", round+1, c.name, got.elapsed.Round(time.Millisecond))
			results[i] = result{c.name, append(results[i].samples, got)}
		}
	}
	return results, nil
}

// runOnce fails unless the broker ends up with exactly the records sent.
func runOnce(ctx context.Context, dir string, send sender, c contender, records int64) (_ sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	at, err := newPlacement(dir)
	if err != nil {
		return sample{}, err
	}

	b, err := startBroker(ctx, at.broker)
	if err != nil {
		return sample{}, err
	}
	defer func() { err = errors.Join(err, b.stop()) }()
	p, err := c.start(ctx, at)
	if err != nil {
		return sample{}, err
	}

	got, err := measure(p, records, func(n, total int64) error {
		if err := send(ctx, at.listen, n); err != nil {
			return fmt.Errorf("sending: %w", err)
		}
		return p.await(ctx, func() error { return b.holds(ctx, total) })
	})
	if err := p.finish(err); err != nil {
		return sample{}, err
	}
	return got, b.holds(ctx, warmUpRecords+records) // Duplicates may have come late.
}

// measure times deliver, which sends n records and waits for the broker to hold total.
func measure(p *process, records int64, deliver func(n, total int64) error) (sample, error) {
	if err := deliver(warmUpRecords, warmUpRecords); err != nil {
		return sample{}, fmt.Errorf("warming up: %w", err)
	}
	before, err := p.usage()
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	if err := deliver(records, warmUpRecords+records); err != nil {
		return sample{}, err
	}
	elapsed := time.Since(start)
	after, err := p.usage()
	return sample{records: records, elapsed: elapsed, cpu: after.cpu - before.cpu, peakRSS: after.peakRSS}, err
}
