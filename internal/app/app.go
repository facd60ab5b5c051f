// Package app wires the proxy together, starts it and stops it.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"kproxy/internal/admin"
	"kproxy/internal/config"
	"kproxy/internal/disk"
	"kproxy/internal/ingest"
	"kproxy/internal/migrate"
	"kproxy/internal/record"
	"kproxy/internal/route"
	"kproxy/internal/spool"
)

// App is a proxy whose addresses are bound.
type App struct {
	cfg       *config.Config
	log       *zap.Logger
	started   time.Time
	budget    *record.Budget
	dataDir   *disk.Local
	clusters  migrate.Clusters
	router    *route.Router
	spool     *spool.Spool
	member    *migrate.Member
	listeners []*ingest.Listener
	admin     net.Listener
	stopping  atomic.Bool
	closers   []func() // run in reverse
}

// New binds every address and starts to connect to Kafka, without waiting for
// it. The caller must then call Run.
func New(cfg *config.Config, log *zap.Logger) (*App, error) {
	a := &App{cfg: cfg, log: log, started: time.Now(), budget: record.NewBudget(cfg.Limits.BufferBytes)}
	for _, step := range []func() error{a.bindAdmin, a.openDataDir, a.startRouter, a.openSpool, a.openJournal, a.bindListeners, a.startSpool} {
		if err := step(); err != nil {
			a.close()
			return nil, err
		}
	}
	return a, nil
}

func (a *App) close() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
}

func (a *App) bindAdmin() (err error) {
	if a.admin, err = net.Listen("tcp", a.cfg.Admin.Address); err != nil {
		return fmt.Errorf("admin listener: %w", err)
	}
	a.closers = append(a.closers, func() { a.admin.Close() })
	return nil
}

// AdminAddress is the address that the admin listener is bound to.
func (a *App) AdminAddress() string { return a.admin.Addr().String() }

// Run serves until ctx ends, and then shuts down. It returns ErrLost, after
// logging how much, if records of senders without replies were not delivered.
func (a *App) Run(ctx context.Context) error {
	errorLog, _ := zap.NewStdLogAt(a.log.With(zap.String("listener", "admin")), zap.WarnLevel)
	server := &http.Server{Handler: admin.NewHandler(a, a.member, a.adminUsers()), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: errorLog}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(a.admin) // it retries what can pass, and ends with Close
	}()
	a.member.Start()
	a.logListening("admin", "admin", a.AdminAddress())
	for _, l := range a.listeners {
		l.Start()
		status := l.Status()
		a.logListening(status.Name, status.Protocol, status.Address)
	}

	var failure error
	select {
	case <-ctx.Done():
		a.shutDown(a.cfg.Limits.ShutdownDelay, a.cfg.Limits.ShutdownTimeout)
	case failure = <-a.member.Failed():
		a.shutDown(0, 0) // every route is held, so waiting would deliver nothing
	}
	a.leaveFleet()
	server.Close()
	<-served
	a.close()
	lost := a.reportLoss()
	return cmp.Or(failure, lost)
}

func (a *App) adminUsers() (users []admin.User) {
	for _, u := range a.cfg.Admin.Users {
		users = append(users, admin.User{Name: u.Name, Token: string(u.Token), ReadOnly: u.ReadOnly})
	}
	return users
}

func (a *App) logListening(name, protocol, address string) {
	a.log.Info("listening", zap.String("name", name), zap.String("protocol", protocol), zap.String("address", address))
}

// Ready implements admin.Proxy.
func (a *App) Ready() error {
	if a.stopping.Load() {
		return errors.New("shutting down")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	if err := a.member.Ready(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(a.router.Clusters(), func(c route.ClusterStatus) bool { return c.Up }) && !(a.spools() && a.spool.Accepting()) {
		return errors.New("no cluster is up")
	}
	return nil
}

// Status implements admin.Proxy.
func (a *App) Status() admin.Status {
	status := admin.Status{Version: Version(), Started: a.started, Ready: true, Status: a.router.Status(), Spool: a.spool.Status(), OutsideWrites: a.member.OutsideWrites()}
	if err := a.Ready(); err != nil {
		status.Ready, status.Unready = false, err.Error()
	}
	for _, l := range a.listeners {
		status.Listeners = append(status.Listeners, l.Status())
	}
	return status
}
