package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kproxy/integration/await"
)

// A Broker is one broker of a cluster, and the faults that a test can give it.
//
// The clusters are shared, so a test that disturbs a broker must not be parallel, and panics if it is. When it ends,
// the broker is brought back and the cluster is in sync again.
type Broker struct {
	ID    int32
	Addr  string
	Relay Relay // zero if it has none

	name    string
	cluster *Cluster
	client  *kgo.Client // asks this broker alone
	state   atomic.Int32
}

// A Relay is a second way to a broker, with a gap in it. The broker listens on Back and tells the clients that come
// that way to use Front, where nothing listens until a test puts a proxy there.
type Relay struct{ Front, Back string }

const (
	running int32 = iota
	stopped
	paused
)

// Stop shuts the broker down in good order, which first moves its leaders elsewhere, and waits for it to end.
func (b *Broker) Stop(t testing.TB) {
	t.Helper()
	b.disturb(t, stopped, b.cluster.driver.stop)
}

// Kill ends the broker with SIGKILL.
func (b *Broker) Kill(t testing.TB) {
	t.Helper()
	b.disturb(t, stopped, b.cluster.driver.kill)
}

// Pause freezes the broker: its connections stay open and nothing answers on them.
func (b *Broker) Pause(t testing.TB) {
	t.Helper()
	b.disturb(t, paused, b.cluster.driver.pause)
}

// Resume undoes Pause. It does not wait for the broker to rejoin: [Cluster.AwaitHealthy] does.
func (b *Broker) Resume(t testing.TB) {
	t.Helper()
	b.move(t, paused, running, b.cluster.driver.resume)
}

// Start undoes Stop or Kill, with the same address and data. Like Resume, it does not wait.
func (b *Broker) Start(t testing.TB) {
	t.Helper()
	b.move(t, stopped, running, b.cluster.driver.start)
}

// Restart is Stop, Start and [Cluster.AwaitHealthy]: one step of a rolling restart.
func (b *Broker) Restart(t testing.TB) {
	t.Helper()
	b.Stop(t)
	b.Start(t)
	b.cluster.AwaitHealthy(t)
}

func (b *Broker) disturb(t testing.TB, to int32, action func(context.Context, string) error) {
	t.Helper()
	// Setenv is the one way to have package testing refuse a parallel test.
	t.Setenv("KPROXY_TEST_DISTURBS_BROKERS", "1")
	t.Cleanup(func() { b.cluster.Heal(t) })
	b.move(t, running, to, action)
}

func (b *Broker) move(t testing.TB, from, to int32, action func(context.Context, string) error) {
	t.Helper()
	if !b.state.CompareAndSwap(from, to) {
		t.Fatalf("broker %s is not %s", b.name, [...]string{running: "running", stopped: "stopped", paused: "paused"}[from])
	}
	if err := action(await.Context(t), b.name); err != nil {
		t.Fatalf("broker %s: %v\n%s", b.name, err, b.cluster.driver.logTail(b.name))
	}
}

// Heal brings back every stopped or paused broker, and waits until the cluster is healthy.
func (c *Cluster) Heal(t testing.TB) {
	t.Helper()
	for _, b := range c.Brokers {
		switch b.state.Load() {
		case stopped:
			b.Start(t)
		case paused:
			b.Resume(t)
		}
	}
	c.AwaitHealthy(t)
}

// AwaitHealthy waits until every broker sees all the others, and every partition has a leader and all replicas in sync.
func (c *Cluster) AwaitHealthy(t testing.TB) {
	t.Helper()
	await.That(t, "cluster "+c.Name+" is healthy", c.healthy)
}

func (c *Cluster) healthy(ctx context.Context) error {
	for _, name := range c.controllers {
		if err := c.alive(name); err != nil {
			return err
		}
	}
	return c.eachView(ctx, nil, func(view *kmsg.MetadataResponse) error {
		if len(view.Brokers) != len(c.Brokers) {
			return fmt.Errorf("%d of %d brokers have joined", len(view.Brokers), len(c.Brokers))
		}
		for _, topic := range view.Topics {
			for _, p := range topic.Partitions {
				if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
					return fmt.Errorf("%s/%d has leader %d and %v of %v in sync", *topic.Topic, p.Partition, p.Leader, p.ISR, p.Replicas)
				}
			}
		}
		return nil
	})
}

func (c *Cluster) alive(name string) error {
	if c.driver.exited(name) {
		return fmt.Errorf("%w: %s has exited:\n%s", await.ErrHopeless, name, c.driver.logTail(name))
	}
	return nil
}

// eachView checks what each running broker knows of the topics (nil is all of them). Brokers learn of a change one by
// one and a client may ask any, so it has happened only once all agree.
func (c *Cluster) eachView(ctx context.Context, topics []kmsg.MetadataRequestTopic, check func(*kmsg.MetadataResponse) error) error {
	for _, b := range c.Brokers {
		if b.state.Load() != running {
			continue
		}
		if err := c.alive(b.name); err != nil {
			return err
		}
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = topics
		view, err := request.RequestWith(ctx, b.client.SeedBrokers()[0])
		if err == nil {
			err = check(view)
		}
		if err != nil {
			return fmt.Errorf("broker %s: %w", b.name, err)
		}
	}
	return nil
}
