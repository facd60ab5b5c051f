package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"kproxy/internal/admin"
	"kproxy/internal/migrate"
	"kproxy/internal/route"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show a running proxy's listeners, clusters, routes, senders and recent rejections",
		Example: "  kproxy status\n  kproxy status --admin 127.0.0.1:9642 --json",
		Args:    cobra.NoArgs,
	}
	proxy, out := newRemote(cmd), newOutput(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		status, err := proxy.client().Status(cmd.Context())
		if err != nil {
			return err
		}
		return out.print(status, func(w io.Writer) { printStatus(w, status) })
	})
	return cmd
}

func printStatus(w io.Writer, s admin.Status) {
	state := "ready"
	if !s.Ready {
		state = "not ready: " + s.Unready
	}
	fmt.Fprintf(w, "kproxy %s, up %s, %s. Buffer: %s of %s.\n", printable(s.Version), age(s.Started), printable(state),
		humanize.IBytes(uint64(s.Buffer.UsedBytes)), humanize.IBytes(uint64(s.Buffer.LimitBytes)))
	section := func(header string, rows [][]string) {
		if len(rows) > 0 {
			fmt.Fprintln(w)
			printTable(w, header, rows)
		}
	}
	listeners, senders := listenerRows(s)
	section("LISTENER\tPROTOCOL\tADDRESS\tTOPIC\tCONNECTIONS", listeners)
	section("CLUSTER\tSTATE\tFOR\tBROKERS\tID\tPROBLEM", clusterRows(s.Clusters))
	section("ROUTE\tDESTINATION\tPARTITIONS\tRECEIVED\tWRITTEN\tREJECTED\tUNKNOWN\tWAITING\tPROBLEM", routeRows(s.Routes))
	section("WRITTEN BEYOND THE FENCE\tLEFT BY\tRECORDS\tLAST SEEN", outsideRows(s.OutsideWrites))
	section("SENDER\tLISTENER\tFOR\tBYTES\tRECORDS\tNOTE", senders)
	section("FAILED\tROUTE\tLISTENER\tRECORDS\tCODE\tLATEST", rejectionRows(s.Rejections))
}

func listenerRows(s admin.Status) (listeners, senders [][]string) {
	for _, l := range s.Listeners {
		listeners = append(listeners, []string{l.Name, l.Protocol, l.Address, cmp.Or(l.Topic, "-"), number(l.Connections)})
		for _, sender := range l.Senders {
			note := ""
			if sender.Unframed() {
				note = "bytes but no records: does it speak " + l.Protocol + "?"
			}
			senders = append(senders, []string{sender.Address, l.Name, age(sender.Since), number(sender.Bytes), number(sender.Records), note})
		}
	}
	return listeners, senders
}

func clusterRows(clusters []route.ClusterStatus) (rows [][]string) {
	for _, c := range clusters {
		state, problem := "down", c.Error
		if c.Up {
			state = "up"
		}
		if c.DataLossEvents > 0 {
			problem = cmp.Or(problem, fmt.Sprintf("a broker lost its producer state %d times", c.DataLossEvents))
		}
		rows = append(rows, []string{c.Name, state, age(c.Since), number(c.Brokers), cmp.Or(c.ID, "-"), problem})
	}
	return rows
}

func routeRows(routes []route.RouteStatus) (rows [][]string) {
	for _, r := range routes {
		destination, partitions, waiting := "-", "-", number(r.Waiting)
		if r.Cluster != "" {
			destination = r.String()
		}
		if r.Partitions > 0 {
			partitions = number(r.Partitions)
		}
		if !r.OldestWaiting.IsZero() {
			waiting += " (" + age(r.OldestWaiting) + ")"
		}
		rows = append(rows, []string{
			r.Name, destination, partitions, number(r.Received), number(r.Written), number(r.Rejected), number(r.Unknown), waiting, r.Problem,
		})
	}
	return rows
}

func outsideRows(writes []migrate.OutsideWrites) (rows [][]string) {
	for _, w := range writes {
		rows = append(rows, []string{w.String(), w.Route, number(w.Records), age(w.SeenAt) + " ago"})
	}
	return rows
}

func rejectionRows(rejections []route.Rejection) (rows [][]string) {
	for _, r := range rejections {
		rows = append(rows, []string{age(r.At) + " ago", r.Route, r.Listener, number(r.Count), string(r.Code), r.Message})
	}
	return rows
}
