package app

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"kproxy/internal/admin"
)

// adminStall is how long a request or a reply of the admin listener may take to get across.
const adminStall = 30 * time.Second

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
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.current.Load().adminHandler.ServeHTTP(w, r) }),
		ReadHeaderTimeout: 10 * time.Second, // and of the TLS handshake
		ReadTimeout:       adminStall,       // net/http reads on through a body that is refused unread
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.New(&serverErrors{a.log, rate.Sometimes{Interval: time.Second}}, "", 0),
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

// serverErrors logs one of net/http's complaints a second, since anyone who
// connects can cause one. zap's sampler goes by the text, and no two are alike.
type serverErrors struct {
	log   *zap.Logger
	limit rate.Sometimes
}

func (e *serverErrors) Write(line []byte) (int, error) {
	e.limit.Do(func() {
		e.log.Warn("a connection failed", zap.String("listener", "admin"), zap.ByteString("error", bytes.TrimSpace(line)))
	})
	return len(line), nil
}

type adminListener struct {
	net.Listener
	app *App
}

func (l adminListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if settings := l.app.current.Load().adminTLS; settings != nil {
		return tls.Server(impatient{conn}, settings), nil
	}
	return impatient{conn}, nil
}

// impatient gives each write a deadline. One for the whole reply would cut off
// a command that takes long.
type impatient struct{ net.Conn }

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(adminStall))
	return c.Conn.Write(p)
}
