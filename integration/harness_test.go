package integration

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"kproxy/integration/await"
	"kproxy/integration/cluster"
)

// The other tests prove something only if the faults that they ask for happen.
func TestHarnessFaultsReachTheCluster(t *testing.T) {
	c := newCluster(t)
	broker := c.Brokers[1]
	for name, fault := range map[string]func(testing.TB){"kill": broker.Kill, "pause": broker.Pause} {
		t.Run(name, func(t *testing.T) {
			topic := c.CreateTopic(t, cluster.TopicSpec{Partitions: 1})
			topic.MoveLeader(t, 0, broker)
			if err := c.Client(t).ProduceSync(await.Context(t), &kgo.Record{Topic: topic.Name, Value: []byte("before")}).FirstErr(); err != nil {
				t.Fatal(err)
			}

			fault(t)
			topic.AwaitLeaders(t, func(leaders []int32) bool {
				return !slices.Contains([]int32{broker.ID, cluster.NoLeader}, leaders[0])
			})

			c.Heal(t)
			topic.MoveLeader(t, 0, broker)
			if stored := topic.Read(t); len(stored) != 1 || string(stored[0].Value) != "before" {
				t.Errorf("the broker came back with %v", stored)
			}
		})
	}
}
