package route

import (
	"kproxy/internal/record"
)

// Target is where a route goes.
type Target struct {
	record.Destination
	// Partitions pins the count that keys are hashed over; 0 follows the topic.
	Partitions int32
	// Held makes new records wait.
	Held bool
}

// Table says where every name goes. It is never changed once it is in use.
type Table struct {
	Routes map[string]Target
	// Default is the cluster that takes any other name as a topic, or "".
	Default     string
	DefaultHeld bool
	// Closed are topics that the default must not serve, beyond the
	// destinations of Routes.
	Closed []record.Destination
}

// resolver answers look-ups in a table.
type resolver struct {
	Table
	closed map[record.Destination]string // to the route that owns it, if any
}

func newResolver(t Table) resolver {
	closed := make(map[record.Destination]string, len(t.Closed)+len(t.Routes))
	for _, to := range t.Closed {
		closed[to] = ""
	}
	for name, target := range t.Routes {
		closed[target.Destination] = name
	}
	return resolver{t, closed}
}

// resolve returns where a name goes, or why senders may not use it.
func (r resolver) resolve(name string) (Target, *record.Error) {
	if target, ok := r.Routes[name]; ok {
		return target, nil
	}
	if err := record.CheckTopic(name); err != nil {
		return Target{}, record.Errorf(record.BadRequest, "%v", err)
	}
	if record.IsInternalTopic(name) {
		return Target{}, record.Errorf(record.Forbidden, "topic %q is internal to Kafka", name)
	}
	if r.Default == "" {
		return Target{}, record.Errorf(record.UnknownTopic, "there is no route named %q", name)
	}
	to := record.Destination{Cluster: r.Default, Topic: name}
	switch owner, closed := r.closed[to]; {
	case owner != "":
		return Target{}, record.Errorf(record.Forbidden, "topic %q is the destination of route %q: send to that name", name, owner)
	case closed:
		return Target{}, record.Errorf(record.Forbidden, "topic %q is closed to senders", name)
	}
	return Target{Destination: to, Held: r.DefaultHeld}, nil
}
