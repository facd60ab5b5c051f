package app

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/time/rate"

	"kproxy/internal/admin"
)

func (a *App) bindAdmin() (err error) {
	if a.admin, err = net.Listen("tcp", a.current.Load().cfg.Admin.Address); err != nil {
		return fmt.Errorf("admin listener: %w", err)
	}
	a.closers = append(a.closers, func() { a.admin.Close() })
	return nil
}

// AdminAddress is the address that the admin listener is bound to.
func (a *App) AdminAddress() string { return a.admin.Addr().String() }

// guardAdmin gives a generation its users and certificate.
func (a *App) guardAdmin(g *generation) {
	var users []admin.User
	for _, u := range g.cfg.Admin.Users {
		users = append(users, admin.User{Name: u.Name, Token: string(u.Token), ReadOnly: u.ReadOnly})
	}
	g.adminHandler, g.adminTLS = admin.NewHandler(a, a.member, users), g.cfg.Admin.TLS.Server()
}

// serveAdmin serves, by whichever generation is current, until stop is called.
func (a *App) serveAdmin() (stop func()) {
	errorLog, _ := zap.NewStdLogAt(sampled(a.log.With(zap.String("listener", "admin"))), zap.WarnLevel)
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.current.Load().adminHandler.ServeHTTP(w, r) }),
		ReadHeaderTimeout: 10 * time.Second, // and of the TLS handshake
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          errorLog,
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(adminListener{a.admin, a}) // it retries what can pass, and ends with Close
	}()
	a.logListening("admin", "admin", a.AdminAddress())
	return func() {
		server.Close()
		<-served
	}
}

// sampled drops all but one line a second, where anyone who connects can cause one.
func sampled(log *zap.Logger) *zap.Logger {
	limit := &rate.Sometimes{Interval: time.Second}
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return sometimes{core, limit} }))
}

type sometimes struct {
	zapcore.Core
	limit *rate.Sometimes
}

func (s sometimes) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	s.limit.Do(func() { checked = s.Core.Check(entry, checked) })
	return checked
}

type adminListener struct {
	net.Listener
	app *App
}

func (l adminListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if settings := l.app.current.Load().adminTLS; settings != nil && err == nil {
		conn = tls.Server(conn, settings)
	}
	return conn, err
}
