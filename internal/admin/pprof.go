package admin

import (
	"net/http"
	"net/http/pprof"
)

const pprofPrefix = "/debug/pprof/"

// newProfiles serves Go's profiles. They hold stacks and counts, and no record or secret.
func newProfiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+pprofPrefix+"{profile...}", pprof.Index)
	mux.HandleFunc("GET "+pprofPrefix+"cmdline", pprof.Cmdline)
	mux.HandleFunc("GET "+pprofPrefix+"profile", pprof.Profile)
	mux.HandleFunc("GET "+pprofPrefix+"trace", pprof.Trace)
	return mux
}
