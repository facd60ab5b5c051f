package app

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"

	"kproxy/internal/config"
	"kproxy/internal/journal"
	"kproxy/internal/migrate"
)

const leaveWithin = 3 * time.Second

// openJournal gives the router its routes: the file's, overridden by the journal's.
func (a *App) openJournal() error {
	file, err := journal.OpenFile(a.dataDir)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, file.Close)
	if file.Torn > 0 {
		a.log.Warn("dropped a last journal event that a crash left unfinished", zap.String("file", file.Path()), zap.Int("bytes", file.Torn))
	}
	opts := migrate.Options{
		Router: spooledRouter{a.router, a.spool}, Kafka: a.clusters, Log: a.log,
		File: fileTable(a.cfg), Clusters: slices.Sorted(maps.Keys(a.cfg.Clusters)),
	}
	for _, l := range a.cfg.Listeners {
		opts.ListenerTopics = append(opts.ListenerTopics, l.Topic)
	}
	opts.CountFixedBy = a.countFixedBy
	if fleet := a.cfg.Fleet; fleet != nil {
		topic, err := journal.NewKafkaTopic(a.clusters[fleet.Cluster].Cluster, fleet.Topic)
		if err != nil {
			return err
		}
		a.closers = append(a.closers, topic.Close)
		opts.Name, opts.Fleet, opts.Journal = fleet.Name, true, journal.NewShared(topic, file, a.log)
	} else {
		opts.Name, _ = os.Hostname() // only shown in the history
		if opts.Journal, err = journal.NewLone(file); err != nil {
			return err
		}
	}
	if a.member, err = migrate.New(opts); err == nil {
		a.closers = append(a.closers, a.member.Close)
	}
	return err
}

// countFixedBy names a kafka listener that takes records for a route, if any does.
func (a *App) countFixedBy(string) string {
	for _, l := range a.cfg.Listeners {
		if l.Protocol == config.Kafka {
			return l.Name
		}
	}
	return ""
}

// leaveFleet must follow the closing of the router.
func (a *App) leaveFleet() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveWithin)
	defer cancel()
	if err := a.member.Leave(ctx); err != nil {
		a.log.Warn("could not leave the fleet; route changes will wait for this member until it returns or is forgotten", zap.Error(err))
	}
}
