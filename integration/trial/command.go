package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"kproxy/integration/await"
	"kproxy/integration/history"
	"kproxy/integration/proxy"
)

// A Command is a `kproxy route` command that is running.
type Command struct {
	*proxy.Proxy
	Invoked history.Time
	Via     *Member

	trial *Trial
	id    atomic.Pointer[string]
}

// Begin starts `kproxy route ARGS` against a member, and does not wait. The command's request passes through a relay,
// which reads the id under which the member reports its progress. When either side hangs up, so does the relay.
func (tr *Trial) Begin(via *Member, args ...string) *Command {
	tr.t.Helper()
	c := &Command{Invoked: tr.Now(), trial: tr, Via: via}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: via.Addr(tr.t, "admin")})
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the member refuses a torn one
		var request struct{ ID string }
		if json.Unmarshal(body, &request) == nil {
			c.id.Store(&request.ID)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	tr.t.Cleanup(relay.Close)
	c.Proxy = tr.Binary.Start(tr.t, slices.Concat([]string{"route"}, args, []string{"--admin", relay.Listener.Addr().String()})...)
	return c
}

// WaitingFor gives what the member says that the command waits for, or "" if it is not running there.
func (c *Command) WaitingFor() string {
	var progress struct {
		WaitingFor string `json:"waiting_for"`
	}
	if id := c.id.Load(); id != nil {
		c.trial.Ask(c.Via, "progress/"+*id, &progress)
	}
	return progress.WaitingFor
}

// Reaches waits, for at most that long, until what the command waits for starts with prefix.
func (c *Command) Reaches(prefix string, within time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	return await.Until(ctx, func(context.Context) error {
		if now := c.WaitingFor(); !strings.HasPrefix(now, prefix) {
			return fmt.Errorf("the command waits for %q, not for %q", now, prefix)
		}
		return nil
	})
}
