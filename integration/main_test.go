// Package integration tests the real kproxy binary against real Kafka, through nothing but what a user has.
//
// All tests share one start of the clusters. A test that leaves the brokers alone calls t.Parallel and uses topics and
// a proxy of its own. One that disturbs a broker does not, and so has the clusters to itself.
package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"kproxy/integration/child"
	"kproxy/integration/cluster"
	"kproxy/integration/proxy"
)

// Set once by TestMain.
var (
	kproxy proxy.Binary
	kafka  *cluster.Kafka // nil if this machine cannot run it
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// Long enough for a first run, which compiles everything and fetches Kafka.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()

	dir, cleanup, err := child.TempDir("kproxy-binary-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cleanup.Trigger()) }()
	// Only `make chaos` does without the race detector, which would cost it most of its records.
	race := fmt.Sprint("-race=", os.Getenv("KPROXY_CHAOS_DURATION") == "")
	if kproxy, err = proxy.Build(ctx, dir, race); err != nil {
		return err
	}

	kafka, err = cluster.Start(ctx, "../docker-compose.yml")
	switch {
	case err == nil:
		defer func() { err = errors.Join(err, kafka.Close()) }()
	case errors.Is(err, cluster.ErrNoRuntime) && os.Getenv("CI") == "":
		fmt.Fprintln(os.Stderr, "SKIPPING the tests on real Kafka:", err)
	default:
		return err
	}
	m.Run()
	return nil
}

// oldCluster is one node, which creates any topic that a client asks it to.
func oldCluster(t *testing.T) *cluster.Cluster { return clusterNamed(t, "old") }

// newCluster is three brokers and a controller.
func newCluster(t *testing.T) *cluster.Cluster { return clusterNamed(t, "new") }

func clusterNamed(t *testing.T, name string) *cluster.Cluster {
	t.Helper()
	if kafka == nil {
		t.Skip(cluster.ErrNoRuntime)
	}
	return kafka.Cluster(name)
}

// count chooses a scenario's size: small for `make test`, and full for `make soak`.
func count(small, full int) int {
	if os.Getenv("KPROXY_SOAK") != "" {
		return full
	}
	return small
}
