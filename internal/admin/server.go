// Package admin is the listener for operators, and the client that the
// commands reach it with.
package admin

import (
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kproxy/internal/record"
	"kproxy/internal/route"
)

// Status is a snapshot of a running proxy.
type Status struct {
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Ready   bool      `json:"ready"`
	// Unready is why the proxy is not ready.
	Unready   string                  `json:"unready,omitempty"`
	Listeners []record.ListenerStatus `json:"listeners"`
	route.Status
}

// Proxy is what the admin listener reports on.
type Proxy interface {
	Status() Status
	// Ready returns why senders should go elsewhere, or nil.
	Ready() error
}

// problem is the body of every reply that is an error.
type problem struct {
	Error string `json:"error"`
}

// NewHandler returns the admin routes.
func NewHandler(proxy Proxy) http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /api/v1/status", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, proxy.Status())
	})

	mux := http.NewServeMux()
	mux.Handle("/api/v1/", localOnly(api))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeText(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := proxy.Ready(); err != nil {
			writeText(w, http.StatusServiceUnavailable, err.Error())
			return
		}
		writeText(w, http.StatusOK, "ready")
	})
	return mux
}

// localOnly refuses requests that were addressed to a name other than this
// host's. Otherwise a web page could point its own name at loopback, and count
// as the same origin.
func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if !strings.EqualFold(host, "localhost") && net.ParseIP(host) == nil {
			writeJSON(w, http.StatusForbidden, problem{"address the admin listener as localhost or by its IP address"})
			return
		}
		next.ServeHTTP(w, r)
	})
}

func writeText(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(text + "\n"))
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true)) // it fails only if the caller has gone
}
