package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kproxy/internal/migrate"
)

// Client talks to the admin listener of a running proxy. What the proxy refuses
// comes back as a *migrate.Error.
type Client struct {
	address, token string
	http           *http.Client
}

// NewClient returns a client of the proxy at HOST:PORT. The token may be empty.
func NewClient(address, token string) *Client {
	address = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(address), "http://"), "/")
	transport := &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext}
	return &Client{address: address, token: strings.TrimSpace(token), http: &http.Client{Transport: transport}}
}

// Status returns a snapshot of the proxy.
func (c *Client) Status(ctx context.Context) (Status, error) { return fetch[Status](ctx, c, "status") }

// Routes returns where each route goes.
func (c *Client) Routes(ctx context.Context) ([]migrate.Route, error) {
	return fetch[[]migrate.Route](ctx, c, "routes")
}

// History returns the attempts on a route, or on all if it is "".
func (c *Client) History(ctx context.Context, route string) ([]migrate.Change, error) {
	return fetch[[]migrate.Change](ctx, c, "history?route="+url.QueryEscape(route))
}

// Consumers returns each group's distance from a route's last fence.
func (c *Client) Consumers(ctx context.Context, route string) (migrate.Consumers, error) {
	return fetch[migrate.Consumers](ctx, c, "routes/"+url.PathEscape(route)+"/consumers")
}

// Audit says which hash placed the keys of a route's topic.
func (c *Client) Audit(ctx context.Context, route string) (migrate.Audit, error) {
	return fetch[migrate.Audit](ctx, c, "routes/"+url.PathEscape(route)+"/audit")
}

// Fleet returns the members.
func (c *Client) Fleet(ctx context.Context) ([]migrate.Peer, error) {
	return fetch[[]migrate.Peer](ctx, c, "fleet")
}

// WaitingFor returns what the command with that id is waiting for, or "".
func (c *Client) WaitingFor(ctx context.Context, id string) (string, error) {
	p, err := fetch[progress](ctx, c, "progress/"+url.PathEscape(id))
	return p.WaitingFor, err
}

// Run blocks until the proxy has carried out a command. Ending ctx does not stop it.
func (c *Client) Run(ctx context.Context, command Command, req migrate.Request) (migrate.Result, error) {
	return send[migrate.Result](ctx, c, string(command), req)
}

// Forget asserts that a member is dead for good.
func (c *Client) Forget(ctx context.Context, req Forgetting) (Forgotten, error) {
	return send[Forgotten](ctx, c, "fleet/forget", req)
}

func fetch[Reply any](ctx context.Context, c *Client, path string) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout+5*time.Second)
	defer cancel()
	err = c.do(ctx, http.MethodGet, path, nil, &reply)
	return reply, err
}

func send[Reply any](ctx context.Context, c *Client, path string, request any) (reply Reply, err error) {
	body, err := json.Marshal(request, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = c.do(ctx, http.MethodPost, path, body, &reply)
	}
	return reply, err
}

func (c *Client) do(ctx context.Context, method, path string, body []byte, reply any) error {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+c.address+apiPrefix+path, bytes.NewReader(body))
	if err != nil {
		return &migrate.Error{Message: fmt.Sprintf("the admin address %q is not HOST:PORT", c.address), Invalid: true}
	}
	req.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return c.unanswered(method, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		refusal := &migrate.Error{Invalid: resp.StatusCode == http.StatusBadRequest}
		if json.UnmarshalRead(io.LimitReader(resp.Body, 16<<20), refusal) != nil || refusal.Message == "" {
			return fmt.Errorf("%s answered %d; is that the admin address of a kproxy?", c.address, resp.StatusCode)
		}
		return refusal
	}
	if err := json.UnmarshalRead(resp.Body, reply); err != nil {
		return fmt.Errorf("reading the reply of %s: %w", c.address, err)
	}
	return nil
}

func (c *Client) unanswered(method string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); method == http.MethodGet || ok && op.Op == "dial" {
		return fmt.Errorf("no kproxy answers at %s (%w); start one, or give its admin address with --admin", c.address, err)
	}
	return fmt.Errorf("no answer came from %s (%w). The change is made whole or not at all; 'kproxy route history' shows which", c.address, err)
}
