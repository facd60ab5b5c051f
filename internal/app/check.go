package app

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"kproxy/internal/config"
	"kproxy/internal/metadata"
	"kproxy/internal/producer"
)

const checkTimeout = 10 * time.Second

// Finding is the result of trying one cluster or route.
type Finding struct {
	Kind   string `json:"kind"` // file, cluster or route
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// Check tries each cluster of a configuration, and each route and listener's
// topic on it. It writes nothing.
func Check(ctx context.Context, cfg *config.Config) []Finding {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	routes := maps.Collect(maps.All(cfg.Routes))
	for _, l := range cfg.Listeners {
		if _, routed := routes[l.Topic]; !routed && l.Topic != "" {
			routes[l.Topic] = config.Route{Cluster: cfg.DefaultCluster, Topic: l.Topic}
		}
	}
	names := slices.Sorted(maps.Keys(cfg.Clusters))
	findings := make([][]Finding, len(names))
	var tasks sync.WaitGroup
	for i, name := range names {
		tasks.Go(func() {
			findings[i] = checkCluster(ctx, producerOptions(name, cfg.Clusters[name], zap.NewNop()), routes)
		})
	}
	tasks.Wait()
	return slices.Concat(findings...)
}

func checkCluster(ctx context.Context, opts producer.Options, routes map[string]config.Route) []Finding {
	cluster := Finding{Kind: "cluster", Name: opts.Cluster.Name}
	client, err := opts.Cluster.NewClient()
	if err != nil {
		cluster.Detail = err.Error()
		return []Finding{cluster}
	}
	defer client.Close()
	cluster.OK, cluster.Detail = tryCluster(ctx, client, opts)
	findings := []Finding{cluster}
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		if routes[name].Cluster != cluster.Name {
			continue
		}
		f := Finding{Kind: "route", Name: name, Detail: "not tried, because cluster " + cluster.Name + " failed"}
		if cluster.OK {
			f.OK, f.Detail = tryRoute(ctx, client, routes[name])
		}
		findings = append(findings, f)
	}
	return findings
}

func tryCluster(ctx context.Context, client *kgo.Client, opts producer.Options) (ok bool, detail string) {
	if err := client.Ping(ctx); err != nil {
		return false, fmt.Sprintf("no broker answers at %s: %v", strings.Join(opts.Cluster.Brokers, ", "), err)
	}
	layout, err := metadata.Load(ctx, client)
	if err == nil {
		err = producer.Probe(ctx, opts)
	}
	if err != nil {
		return false, fmt.Sprintf("cannot produce: %v", err)
	}
	return true, fmt.Sprintf("id %s, brokers: %d", layout.ClusterID, len(layout.Brokers))
}

func tryRoute(ctx context.Context, client *kgo.Client, r config.Route) (ok bool, detail string) {
	layout, err := metadata.Load(ctx, client, r.Topic)
	switch t := layout.Topics[r.Topic]; {
	case err != nil:
		return false, fmt.Sprintf("cannot describe %s/%s: %v", r.Cluster, r.Topic, err)
	case t == nil:
		return false, fmt.Sprintf("cluster %s cannot describe topic %q just now; try again", r.Cluster, r.Topic)
	case t.State == metadata.Missing:
		return false, fmt.Sprintf("cluster %s has no topic %q; create it, as kproxy never does", r.Cluster, r.Topic)
	case t.State == metadata.Denied:
		return false, fmt.Sprintf("kproxy may not write to %s/%s; grant it Write on the topic", r.Cluster, r.Topic)
	case t.Count() < r.Partitions:
		return false, fmt.Sprintf("%s/%s has %d partitions, fewer than the %d that the route pins", r.Cluster, r.Topic, t.Count(), r.Partitions)
	case len(t.Leaderless()) > 0:
		return false, fmt.Sprintf("partitions %v of %s/%s have no leader", t.Leaderless(), r.Cluster, r.Topic)
	default:
		return true, fmt.Sprintf("%s/%s, partitions: %d", r.Cluster, r.Topic, t.Count())
	}
}
