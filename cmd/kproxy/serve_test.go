package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"kproxy/internal/admin"
	"kproxy/internal/app"
	"kproxy/internal/demo"
	it "kproxy/internal/ingest/ingesttest"
)

// broker returns the address of a cluster that has the topic "orders".
func broker(t *testing.T) string {
	t.Helper()
	c, err := demo.Start("test", 1, "orders")
	it.Must(t, err)
	t.Cleanup(c.Close)
	return c.Brokers()[0]
}

func listening(t *testing.T, log *transcript, name string) string {
	t.Helper()
	return log.await(t, `"name":"`+name+`".*"address":"(.*?)"`)
}

func TestCheckReportsEachClusterAndRoute(t *testing.T) {
	t.Parallel()
	file := configFile(t, fmt.Sprintf(`
clusters: {live: {brokers: [%q]}, off: {brokers: [%q]}}
default_cluster: live
routes: {orders: {cluster: live, partitions: 24}, payments: {cluster: off}}
listeners: [{protocol: lines, address: "127.0.0.1:0", topic: ordres}]`, broker(t), it.DeadAddress(t)))
	offline, _ := expect(t, exitDone, "check", "--config", file, "--offline")
	matches(t, offline, `^RESULT.*\nok +file .*clusters: 2, routes: 2, listeners: 1\n$`)
	table, _ := expect(t, exitFailed, "check", "--config", file)
	matches(t, table, `ok +cluster live +id demo-test`, `FAILED +route orders .*fewer than the 24`,
		`FAILED +route ordres .*has no topic`, `FAILED +cluster off +something listens at .*, but no broker answers`, `FAILED +route payments +not tried`)
}

func TestCheckPassesAWorkingConfiguration(t *testing.T) {
	t.Parallel()
	file := configFile(t, fmt.Sprintf(`
clusters: {live: {brokers: [%q]}}
listeners: [{protocol: lines, address: "127.0.0.1:0", topic: orders}]`, broker(t)))
	text, _ := expect(t, exitDone, "check", "--config", file, "--json")
	var findings []app.Finding
	it.Must(t, json.Unmarshal([]byte(text), &findings))
	it.Equal(t, findings[2:], app.Finding{Kind: "route", Name: "orders", OK: true, Detail: "live/orders, partitions: 12"})
}

func TestServeFromFlagsAndItsStatus(t *testing.T) {
	brokers := broker(t)
	log, stop := background(t, "serve", "--brokers", brokers, "--jsonl", "127.0.0.1:0", "--topic", "orders", "--admin", "127.0.0.1:0")
	address := listening(t, log, "admin")
	it.Exchange(t, listening(t, log, "jsonl"), `{"value":1}`+"\n"+`{"\u001b[2J":1}`)

	table, _ := expect(t, exitDone, "status", "--admin", address)
	matches(t, table, `^[^\x1b]*$`, `, ready\.`, `orders +default/orders +12 +2 +1 +1 +0 +0`, `bad_request +unknown field`)
	t.Setenv("KPROXY_ADMIN", address)
	text, _ := expect(t, exitDone, "status", "--json")
	var status admin.Status
	it.Must(t, json.Unmarshal([]byte(text), &status))
	it.Equal(t, []int64{status.Routes[0].Written, status.Routes[0].Rejected}, 1, 1)

	_, stderr := expect(t, exitFailed, "serve", "--brokers", brokers, "--http", address, "--admin", "127.0.0.1:0")
	matches(t, stderr, `listener http: .*address already in use`)

	it.Equal(t, []int{stop()}, exitDone)
	matches(t, log.String(), `nothing was lost"\}\n$`)
}

func TestServeExitsWithOneAfterALoss(t *testing.T) {
	t.Parallel()
	blocker := filepath.Join(t.TempDir(), "file") // so that nothing can be saved
	log, stop := background(t, "serve", "--config", configFile(t, fmt.Sprintf(`
clusters: {off: {brokers: [%q]}}
listeners: [{protocol: lines, address: "127.0.0.1:0", topic: logs}]
admin: {address: "127.0.0.1:0"}
limits: {shutdown_timeout: 100ms}
data_dir: %s/data`, it.DeadAddress(t), blocker)))
	it.Exchange(t, listening(t, log, "lines"), "a\nb\n")
	it.Must(t, os.WriteFile(blocker, nil, 0o600))
	it.Equal(t, []int{stop()}, exitFailed)
	matches(t, log.String(), `"lost":\{"logs":2\}\}\n$`)
}

func TestStatusFailsWithoutAProxy(t *testing.T) {
	_, stderr := expect(t, exitFailed, "status", "--admin", it.DeadAddress(t))
	matches(t, stderr, `no kproxy answers at`)
}

func TestTheDemoShowsARecordSentToTheURLThatItPrints(t *testing.T) {
	t.Parallel()
	output, stop := background(t, "demo")
	resp, err := http.Post(output.await(t, `curl -s '(.*?)'`), "", strings.NewReader("\x1b[2J"))
	it.Must(t, err)
	resp.Body.Close()
	output.await(t, `old/orders +partition 1 +offset 0 +key="order-7" +value="\\x1b\[2J"`)
	it.Equal(t, []int{stop()}, exitDone)
}
