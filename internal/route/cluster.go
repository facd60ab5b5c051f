package route

import (
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"kproxy/internal/metadata"
	"kproxy/internal/producer"
)

// Cluster joins what is known about a cluster to the producer that writes to it.
type Cluster struct {
	name     string
	watcher  *metadata.Watcher
	producer *producer.Producer
	log      *zap.Logger
	onChange func()
}

// NewCluster returns a cluster that asks for metadata through admin, which the
// caller closes after the router. A client of its own keeps those questions
// from queueing behind records, and outlives any producing client.
func NewCluster(admin *kgo.Client, opts producer.Options) *Cluster {
	opts.Log = opts.Log.With(zap.String("cluster", opts.Cluster.Name))
	c := &Cluster{name: opts.Cluster.Name, log: opts.Log}
	c.watcher = metadata.NewWatcher(admin, c.healthChanged)
	opts.OnTrouble = c.watcher.Refresh
	c.producer = producer.New(opts)
	return c
}

func (c *Cluster) healthChanged(was, is *metadata.Health) {
	switch {
	case !is.Up:
		c.log.Warn("cluster is down; records wait", zap.Error(is.Err))
	case was.ID != "" && was.ID != is.ID:
		c.log.Warn("another cluster answers at this address; starting a new client", zap.String("was", was.ID), zap.String("id", is.ID))
		c.producer.Reset()
	default:
		c.log.Info("cluster is up", zap.String("id", is.ID), zap.Int("brokers", len(is.Brokers)))
	}
	c.onChange()
}
