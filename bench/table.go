package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

type column struct {
	title    string
	decimals int
	value    func(sample) float64
}

func columns() []column {
	return []column{
		{"thousand records/s", 0, func(s sample) float64 { return float64(s.records) / s.elapsed.Seconds() / 1e3 }},
		{"CPU µs/record", 2, func(s sample) float64 { return s.cpu.Seconds() * 1e6 / float64(s.records) }},
		{"peak RSS MiB", 0, func(s sample) float64 { return float64(s.peakRSS) / (1 << 20) }},
	}
}

// printTable prints each contender's figures, then the first's ratio to each of
// the others. Ratios are taken within a round, where conditions are most alike.
func printTable(out io.Writer, results []result) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	row := func(name string, cell func(column) string) {
		fmt.Fprint(w, name)
		for _, c := range columns() {
			fmt.Fprint(w, "\t", cell(c))
		}
		fmt.Fprintln(w)
	}
	row("", func(c column) string { return c.title })
	for _, r := range results {
		row(r.name, func(c column) string { return summarize(c.values(r), c.decimals) })
	}
	for _, peer := range results[1:] {
		row(results[0].name+" / "+peer.name, func(c column) string {
			ratios := c.values(results[0])
			for round, value := range c.values(peer) {
				ratios[round] /= value
			}
			return summarize(ratios, 2)
		})
	}
	return w.Flush()
}

func (c column) values(r result) []float64 {
	values := make([]float64, len(r.samples))
	for i, s := range r.samples {
		values[i] = c.value(s)
	}
	return values
}

// summarize gives the median and the range of values, which it sorts.
func summarize(values []float64, decimals int) string {
	slices.Sort(values)
	n := len(values)
	median := (values[(n-1)/2] + values[n/2]) / 2
	return fmt.Sprintf("%.*f (%.*f to %.*f)", decimals, median, decimals, values[0], decimals, values[n-1])
}
