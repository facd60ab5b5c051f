package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	noCluster   = "none"
	minCapacity = 1 << 20
)

// builder fills a Config. Each section is checked against those read before it.
type builder struct {
	Config
	bound bindings
	// routingKnown is false if a problem already reported leaves it unclear
	// where topics go, so that checks which depend on it stay quiet.
	routingKnown bool
	// destinations maps a topic of the default cluster to a route that leads to it.
	destinations map[string]string
}

func readConfig(root field) *Config {
	b := &builder{
		Config: Config{
			Clusters: map[string]Cluster{},
			Routes:   map[string]Route{},
			Admin:    Admin{Address: DefaultAdminAddress},
			DataDir:  defaultDataDir,
			Limits:   DefaultLimits(),
		},
		bound:        bindings{},
		destinations: map[string]string{},
	}
	root.object(func(o *object) {
		b.readClusters(o.required("clusters"))
		b.readDefaultCluster(o.optional("default_cluster"))
		b.readFleet(o.optional("fleet"))
		b.readRoutes(o.optional("routes"))
		read(o.optional("data_dir"), &b.DataDir, parseText)
		o.optional("limits").object(b.readLimits)
		o.optional("admin").object(b.readAdmin)
		b.readListeners(o.required("listeners"))
	})
	b.DataDir = root.relative(b.DataDir)
	return &b.Config
}

func (b *builder) readClusters(f field) {
	f.needsEntries("cluster")
	for _, e := range f.entries() {
		if _, err := parseName(e.key); err != nil {
			e.failf("%v", err)
			continue
		}
		if strings.EqualFold(e.key, noCluster) {
			e.failf("a cluster cannot be called %s, which default_cluster takes to mean no cluster", noCluster)
		}
		c := defaultCluster()
		e.object(func(o *object) {
			c.Brokers = slices.Concat(readList(o.required("brokers"), "broker", parseBrokers)...)
			read(o.optional("compression"), &c.Compression, oneOf("none", "gzip", "snappy", "lz4", "zstd"))
			read(o.optional("idempotent"), &c.Idempotent, parseBool)
			c.TLS, c.SASL = readClientTLS(o.optional("tls")), readSASL(o.optional("sasl"))
		})
		b.Clusters[e.key] = c
	}
}

func (b *builder) readDefaultCluster(f field) {
	switch {
	case f.present():
		b.routingKnown = read(f, &b.DefaultCluster, func(s string) (string, error) {
			if strings.EqualFold(s, noCluster) {
				return "", nil
			}
			return b.parseCluster(f)(s)
		})
	case len(b.Clusters) > 1:
		f.failf("is required with several clusters; name the one that takes topics without a route, or write %s", noCluster)
	default:
		for name := range b.Clusters {
			b.DefaultCluster, b.routingKnown = name, true
		}
	}
}

// parseCluster returns the parser of a field that refers to a cluster.
func (b *builder) parseCluster(f field) func(string) (string, error) {
	return func(s string) (string, error) {
		// Having no clusters at all is reported once, and not at each use.
		if _, ok := b.Clusters[s]; ok || len(b.Clusters) == 0 {
			return s, nil
		}
		if f.report.full() { // Spare the search for a message that nobody will see.
			return "", errors.New("no such cluster")
		}
		return "", fmt.Errorf("no such cluster; %s", suggest(f.node.Value, slices.Sorted(maps.Keys(b.Clusters))))
	}
}

func (b *builder) readRoutes(f field) {
	for _, e := range f.entries() {
		if _, err := parseTopic(e.key); err != nil {
			e.failf("%v", err)
		}
		r := Route{Topic: e.key}
		e.object(func(o *object) {
			cluster := o.required("cluster")
			read(cluster, &r.Cluster, b.parseCluster(cluster))
			read(o.optional("topic"), &r.Topic, parseTopic)
			read(o.optional("partitions"), &r.Partitions, parseCount)
		})
		if b.isFleetTopic(r.Topic) {
			e.failf("leads to the fleet's topic, which is closed to senders")
		}
		b.Routes[e.key] = r
		if r.Cluster == b.DefaultCluster {
			b.destinations[r.Topic] = e.key
		}
	}
}

// parseServedTopic checks that a record sent under a name has somewhere to go.
func (b *builder) parseServedTopic(s string) (string, error) {
	if _, err := parseTopic(s); err != nil {
		return "", err
	}
	if _, routed := b.Routes[s]; routed || !b.routingKnown {
		return s, nil
	}
	if b.isFleetTopic(s) {
		return "", errors.New("is the fleet's topic, which is closed to senders")
	}
	if b.DefaultCluster == "" {
		return "", fmt.Errorf("has no route, and default_cluster is %s", noCluster)
	}
	if route, ok := b.destinations[s]; ok {
		return "", fmt.Errorf("is the destination of route %s, and can be reached only by that name", quote(route))
	}
	return s, nil
}

func parseCapacity(s string) (int64, error) {
	n, err := parseSize(s)
	if err == nil && n < minCapacity {
		err = fmt.Errorf("must be at least %s (%d bytes)", formatSize(minCapacity), minCapacity)
	}
	return n, err
}

func (b *builder) readLimits(o *object) {
	l := &b.Limits
	buffer := o.optional("buffer_bytes")
	bufferKnown := !buffer.present() || read(buffer, &l.BufferBytes, parseCapacity)
	read(o.optional("max_connections"), &l.MaxConnections, parseCount)
	read(o.optional("spool_bytes"), &l.SpoolBytes, parseCapacity)
	share := func(f field, limit *int64) {
		*limit = min(*limit, l.BufferBytes/4)
		if read(f, limit, parseSize) && bufferKnown && *limit > l.BufferBytes/2 {
			f.reject(errors.New("must be at most half of buffer_bytes; lower this or raise that"))
		}
	}
	share(o.optional("max_record_bytes"), &l.MaxRecordBytes)
	share(o.optional("max_request_bytes"), &l.MaxRequestBytes)
	read(o.optional("reply_timeout"), &l.ReplyTimeout, parseTimeout)
	read(o.optional("shutdown_delay"), &l.ShutdownDelay, parseDelay)
	read(o.optional("shutdown_timeout"), &l.ShutdownTimeout, parseTimeout)
}

func (b *builder) readListeners(f field) {
	f.needsEntries("listener")
	named := map[string]int{} // The line that gave each name.
	for _, item := range f.items() {
		l := Listener{ReplyTimeout: b.Limits.ReplyTimeout}
		item.object(func(o *object) {
			if name := o.optional("name"); read(name, &l.Name, parseName) {
				if line, taken := named[l.Name]; taken {
					name.reject(fmt.Errorf("is already the name of the listener on line %d", line))
				}
				named[l.Name] = name.line
			}
			b.readListener(o, &l)
		})
		b.Listeners = append(b.Listeners, l)
	}

	// Default names come last, so that they step round every given one.
	count := map[Protocol]int{}
	for i := range b.Listeners {
		for l := &b.Listeners[i]; l.Name == ""; {
			name := string(l.Protocol)
			if count[l.Protocol]++; count[l.Protocol] > 1 {
				name = fmt.Sprintf("%s-%d", name, count[l.Protocol])
			}
			if _, taken := named[name]; !taken {
				l.Name = name
			}
		}
	}
}

func (b *builder) readListener(o *object, l *Listener) {
	read(o.required("protocol"), &l.Protocol, oneOf(HTTP, JSONL, Lines, NUL, Length, Syslog, Kafka))
	read(o.required("address"), &l.Address, b.bound.listener(fmt.Sprintf("the listener on line %d", o.line)))

	// only passes a field on if the listener's protocol has a use for it.
	only := func(f field, protocols ...Protocol) field {
		if f.present() && l.Protocol != "" && !slices.Contains(protocols, l.Protocol) {
			f.failf("applies only where the protocol is %s", either(protocols))
			f.node = nil
		}
		return f
	}
	topic := o.optional
	framed := []Protocol{Lines, NUL, Length, Syslog}
	if slices.Contains(framed, l.Protocol) {
		topic = o.required
	}
	read(only(topic("topic"), append([]Protocol{JSONL}, framed...)...), &l.Topic, b.parseServedTopic)
	readExact(only(o.optional("key_separator"), framed...), &l.KeySeparator, separatorParser(l.Protocol))
	if f := only(o.optional("key_field"), framed...); readExact(f, &l.KeyField, parseText) && l.KeySeparator != "" {
		f.failf("cannot be combined with key_separator")
	}
	readExact(only(o.optional("null_marker"), framed...), &l.NullMarker, func(s string) (*string, error) { return &s, nil })
	if l.Protocol == Length {
		l.LengthBytes = 4
	}
	read(only(o.optional("length_bytes"), Length), &l.LengthBytes, parseLengthBytes)
	read(only(o.optional("spool"), append([]Protocol{HTTP, JSONL}, framed...)...), &l.Spool, parseBool)
	l.Users = readUsers(only(o.optional("users"), HTTP))
	readAccess(o, l)
	read(only(o.optional("advertise"), Kafka), &l.Advertise, parseAdvertised)
	read(only(o.optional("rest_always_200"), HTTP), &l.RESTAlways200, parseBool)
	read(only(o.optional("reply_timeout"), HTTP, JSONL, Kafka), &l.ReplyTimeout, parseTimeout)
}
