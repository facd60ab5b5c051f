package app

import (
	"fmt"

	"go.uber.org/zap"

	"kproxy/internal/config"
	"kproxy/internal/ingest"
	"kproxy/internal/ingest/framed"
	"kproxy/internal/ingest/httpin"
	"kproxy/internal/ingest/jsonl"
	"kproxy/internal/ingest/kafkain"
	"kproxy/internal/kafka"
	"kproxy/internal/migrate"
	"kproxy/internal/producer"
	"kproxy/internal/record"
	"kproxy/internal/route"
)

func producerOptions(name string, c config.Cluster, log *zap.Logger) producer.Options {
	return producer.Options{
		Cluster:     kafka.Cluster{Name: name, Brokers: c.Brokers},
		Compression: c.Compression,
		Idempotent:  c.Idempotent,
		Log:         log,
	}
}

func fileTable(cfg *config.Config) route.Table {
	table := route.Table{Default: cfg.DefaultCluster, Routes: map[string]route.Target{}}
	if cfg.Fleet != nil {
		for name := range cfg.Clusters { // two names may stand for one cluster
			table.Closed = append(table.Closed, record.Destination{Cluster: name, Topic: cfg.Fleet.Topic})
		}
	}
	for name, r := range cfg.Routes {
		table.Routes[name] = route.Target{Destination: record.Destination{Cluster: r.Cluster, Topic: r.Topic}, Partitions: r.Partitions}
	}
	return table
}

func (a *App) startRouter() error {
	var clusters []*route.Cluster
	a.clusters = migrate.Clusters{}
	for name, c := range a.cfg.Clusters {
		opts := producerOptions(name, c, a.log)
		client, err := opts.Cluster.NewClient()
		if err != nil {
			return fmt.Errorf("cluster %s: %w", name, err)
		}
		a.closers = append(a.closers, client.Close)
		a.clusters[name] = migrate.Cluster{Cluster: opts.Cluster, Client: client}
		clusters = append(clusters, route.NewCluster(client, opts))
	}
	a.router = route.New(route.Options{
		Clusters:       clusters,
		Budget:         a.budget,
		MaxRecordBytes: int(a.cfg.Limits.MaxRecordBytes),
		Log:            a.log,
	})
	a.closers = append(a.closers, a.router.Close)
	return nil
}

func (a *App) bindListeners() error {
	for _, c := range a.cfg.Listeners {
		opts := ingest.Options{
			Name: c.Name, Protocol: string(c.Protocol), Address: c.Address, Topic: c.Topic,
			Sink: a.router, Catalog: a.router, Budget: a.budget, Log: a.log,
			MaxRecordBytes:  int(a.cfg.Limits.MaxRecordBytes),
			MaxRequestBytes: int(a.cfg.Limits.MaxRequestBytes),
			ReplyTimeout:    c.ReplyTimeout,
		}
		if c.Spool {
			opts.Sink = a.spool
		}
		l, err := ingest.Listen(opts, newProtocol(c, opts))
		if err != nil {
			return err
		}
		a.listeners = append(a.listeners, l)
		a.closers = append(a.closers, l.Close)
		if c.Topic != "" {
			a.router.Expect(c.Topic)
		}
	}
	return nil
}

func newProtocol(c config.Listener, opts ingest.Options) ingest.Protocol {
	switch c.Protocol {
	case config.HTTP:
		return httpin.New(opts, httpin.Options{RESTAlways200: c.RESTAlways200})
	case config.JSONL:
		return jsonl.New(opts)
	case config.Kafka:
		return kafkain.New(opts, kafkain.Options{Advertise: c.Advertise})
	default:
		return framed.New(opts, framed.Options{Framing: framing(c), KeySeparator: c.KeySeparator, KeyField: c.KeyField, NullMarker: c.NullMarker})
	}
}

func framing(c config.Listener) framed.Framing {
	switch {
	case c.Protocol == config.NUL:
		return framed.NUL
	case c.Protocol == config.Syslog:
		return framed.Syslog
	case c.LengthBytes == 2:
		return framed.Length16
	case c.LengthBytes == 4:
		return framed.Length32
	}
	return framed.Lines
}
