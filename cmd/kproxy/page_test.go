package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"kproxy/internal/admin"
	"kproxy/internal/demo"
	it "kproxy/internal/ingest/ingesttest"
	"kproxy/internal/migrate"
	"kproxy/internal/record"
	"kproxy/internal/route"
)

const markup = `<img src=x onerror=alert(1)>`

func TestTheStatusPage(t *testing.T) {
	tab := startBrowser(t).tab
	t.Run("follows a proxy under load", func(t *testing.T) { pageFollowsAProxy(t, &browser{t, tab}) })
	t.Run("stays small with a thousand routes and partitions", func(t *testing.T) { pageShowsALargeProxy(t, &browser{t, tab}) })
}

// sendLines writes to a listener at a steady pace until stop.
func sendLines(t *testing.T, address string) (stop func()) {
	conn := it.Dial(t, address)
	ctx, cancel := context.WithCancel(t.Context())
	var sender sync.WaitGroup
	sender.Go(func() {
		defer conn.Close()
		for pace := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-pace {
			if _, err := conn.Write([]byte(strings.Repeat("paid\n", 20))); err != nil {
				t.Error(err)
				return
			}
		}
	})
	stop = func() {
		cancel()
		sender.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func pageFollowsAProxy(t *testing.T, b *browser) {
	target, err := demo.Start("new", 1, "orders")
	it.Must(t, err)
	t.Cleanup(target.Close)
	log, stopProxy := background(t, "serve", "--config", configFile(t, fmt.Sprintf(`
clusters: {old: {brokers: [%q]}, new: {brokers: [%q]}}
default_cluster: old
listeners: [{protocol: jsonl, address: "127.0.0.1:0"}, {protocol: lines, address: "127.0.0.1:0", topic: orders}]
admin: {address: "127.0.0.1:0", users: [{name: ops, token: ops-token}, {name: viewer, token: view-token, read_only: true}]}`,
		broker(t), target.Brokers()[0])))
	address := listening(t, log, "admin")
	t.Setenv("KPROXY_ADMIN", address)
	t.Setenv("KPROXY_ADMIN_TOKEN", "ops-token")

	b.do(chromedp.Navigate("http://" + address))
	b.await("#login", "Admin token")
	b.do(chromedp.SendKeys("#token", "wrong\r"))
	b.await("#refused", "refused")
	b.look("token")
	b.do(chromedp.SendKeys("#token", "view-token\r"))
	b.await("#attention", "all clear")
	b.do(chromedp.Reload())
	b.await("#state", "^ready")
	it.Equal(t, []string{b.eval("Object.values(sessionStorage)"), b.eval("localStorage.length + document.cookie")}, "view-token", "0")
	b.look("empty")

	stopSending := sendLines(t, listening(t, log, "lines"))
	written := func() int {
		n, _ := strconv.Atoi(strings.ReplaceAll(b.await(`[data-key=orders] .written span`, `[1-9][\d,]*`), ",", ""))
		return n
	}
	before := written()
	it.Await(t, "the count to rise", func() bool { return written() > before })
	b.await(".tile.written .figure", `[1-9]`)
	b.await("#flow", `(?s)lines\n[^\n]* 1 open\n[1-9].*orders\nflowing\n[1-9].*old\nup[^\n]*\n[1-9]`)

	// A colour, a line break, and a mark that would turn the rest of the line around.
	expect(t, exitDone, "route", "switch", "orders", "--to", "new", "--reason", markup+"\x1b[31m\n\u202e")
	it.Exchange(t, listening(t, log, "jsonl"), `{"`+markup+`\u001b[31m\n\u202e":1}`+"\n")
	asText := regexp.QuoteMeta(markup + `\x1b[31m\n\u202e`)
	b.await("#changes", `(?s)moved.*switch by ops.*`+asText+`.*old/orders → new/orders`)
	b.await("#rejections", asText)
	b.await("#attention", "has records rejected: .*"+asText)
	it.Equal(t, []string{b.count("main img")}, "0")
	for _, command := range [][]string{{"status"}, {"route", "history"}} {
		text, _ := expect(t, exitDone, command...)
		matches(t, text, asText, `^[^\x1b\x{202e}]*$`)
	}

	b.do(chromedp.Click("#changes summary"))
	before = written()
	it.Await(t, "the count to rise after the switch", func() bool { return written() > before })
	b.await("#changes details[open]", `Read old/orders up to\s+Read new/orders from\s+0\s+[1-9]\d*\s+0\s`)
	b.look("busy")

	expect(t, exitDone, "route", "hold", "orders")
	b.await("#attention", `orders\s+the route is held.*\s+[1-9][\d,]* waiting`)
	expect(t, exitDone, "route", "release", "orders")
	b.await("[data-key=orders] .state", "flowing")

	resp, err := http.Get("http://" + address + "/metrics")
	it.Must(t, err)
	defer resp.Body.Close()
	matches(t, it.ReadAll(t, resp.Body), `kproxy_records_total\{outcome="written",route="orders"\} [1-9]`,
		`kproxy_produce_seconds_count\{cluster="new"\} [1-9]`, `kproxy_route_info\{cluster="new",route="orders"`)

	stopSending()
	it.Equal(t, []int{stopProxy()}, exitDone)
	b.await("#stale", "This data is stale.*kproxy does not answer")
	b.look("stale")
}

// largeProxy has a thousand routes, and trouble that the embedded clusters cannot be made to have.
type largeProxy struct{ admin.Routing }

func (largeProxy) Ready() error { return nil }

func (largeProxy) Fleet() []migrate.Peer {
	return []migrate.Peer{{Name: "kproxy-0", Self: true, Joined: time.Now()}, {Name: "kproxy-1", Silent: true, Joined: time.Now()}}
}

func (largeProxy) History(string) []migrate.Change {
	from, to, one := record.Destination{Cluster: "old", Topic: "orders"}, record.Destination{Cluster: "new", Topic: "orders"}, int64(1)
	moves := []migrate.Move{{Route: "orders", From: from, To: to}}
	receipt := migrate.Receipt{
		Route: "orders", Epoch: 2, Forced: true, Unknown: &one, Resent: &one,
		From: migrate.Source{Destination: from, LastAckedOffsets: make([]int64, 1000)}, To: migrate.Target{Destination: to, StartOffsets: make([]int64, 1000)},
	}
	return []migrate.Change{
		{Attempt: 1, Kind: "switch", At: time.Now(), By: markup, Moves: moves, Outcome: "failed", Why: "timed out waiting for member kproxy-1"},
		{Attempt: 2, Kind: "switch", At: time.Now(), By: "ops", Reason: strings.Repeat("x", 1000), Moves: moves, Outcome: "moved", Receipts: []migrate.Receipt{receipt}},
	}
}

func (largeProxy) Status() admin.Status {
	since := time.Now().Add(-3 * time.Minute)
	s := admin.Status{
		Version: "test", Started: since.Truncate(time.Hour), Ready: true,
		Listeners: []record.ListenerStatus{{Name: "edge", Protocol: "syslog", Address: "127.0.0.1:6514", Refused: 3}},
		Spool:     record.SpoolStatus{Bytes: 9 << 30, LimitBytes: 10 << 30, Logs: []record.SpoolLog{{Topic: "route-998", Records: 7000, Bytes: 9 << 30}}},
	}
	s.Buffer = route.BufferStatus{UsedBytes: 64 << 20, LimitBytes: 256 << 20}
	s.Clusters = []route.ClusterStatus{{Name: "new", Up: true, Brokers: 3}, {Name: "old", Since: since, Error: "connection refused"}}
	for i := range 1000 {
		name := fmt.Sprintf("route-%03d", i)
		s.Routes = append(s.Routes, route.RouteStatus{Name: name, Destination: record.Destination{Cluster: "new", Topic: name}, Partitions: 12})
	}
	down, wide := &s.Routes[998], &s.Routes[999]
	down.Cluster, down.Problem, down.OldestWaiting = "old", "cluster old is down: connection refused", since
	down.Counts, down.ByListener = route.Counts{Received: 7000, Waiting: 7000}, map[string]int64{"edge": 7000}
	wide.Partitions, wide.Leaderless, wide.Problem = 1000, []int32{7, 640}, "partition 7 of new/route-999 has no leader"
	for p := range int64(1000) {
		wide.ByPartition = append(wide.ByPartition, p)
	}
	return s
}

func pageShowsALargeProxy(t *testing.T, b *browser) {
	server := httptest.NewServer(admin.NewHandler(largeProxy{}, largeProxy{}, nil))
	defer server.Close()
	b.do(chromedp.Navigate(server.URL))
	b.await("#attention", `(?s)cluster old\s+is down.*route-998.*7,000 waiting, the oldest for 3 min.*partition 7 of new/route-999 has no leader.*spool\s+is 90% full.*kproxy-1`)
	b.await("#routes tbody", `(?s)^route-998.*route-999.*1,000 partitions · no leader: 7, 640.*route-000`)
	b.await("#flow", "995 more routes")
	b.await("#changes", `(?s)forced.*failed.*`+regexp.QuoteMeta(markup))
	b.await("#fleet", `(?s)kproxy-1.*silent`)
	it.Equal(t, []string{b.count("#routes tbody tr"), b.count("rect.leaderless"), b.eval("document.querySelectorAll('*').length < 3000")}, "10", "2", "true")
	b.look("broken")
	b.do(chromedp.Click("#more"))
	b.await("#more", "20 of 1,000")
	b.do(chromedp.SendKeys("#filter", " ROUTE-500"))
	b.await("#routes .name b", "^route-500$")
}
