package record

import "context"

// Catalog tells senders about the topics that they can write to, under the names
// that they use. It is safe for concurrent use, and blocks until ctx ends at most.
type Catalog interface {
	// Describe has an entry for each name, in order. It answers from memory for
	// a topic in use, even while its cluster is down.
	Describe(ctx context.Context, names ...string) []Topic
	// All describes every topic that senders can write to, ordered by name. If a
	// cluster does not answer, it has what is known of it.
	All(ctx context.Context) []Topic
	// Settings returns the configuration of a topic, as far as kproxy may read it.
	Settings(ctx context.Context, name string) map[string]string
	// Brokers returns the ids of the brokers behind the routes, ascending.
	Brokers() []int32
}

// Topic is what a name stands for.
type Topic struct {
	Name string
	// Partitions are those in use: all, or as many as the route pins.
	Partitions []Partition
	// Err is why records for this name would be rejected, or nil.
	Err *Error
}

// Partition is where a partition lives. Leader is -1 if it has none.
type Partition struct {
	Leader        int32
	Replicas, ISR []int32
}
