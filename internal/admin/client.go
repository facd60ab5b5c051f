package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
)

// Client talks to the admin listener of a running proxy.
type Client struct {
	address string
	http    *http.Client
}

// NewClient returns a client of the proxy at HOST:PORT.
func NewClient(address string) *Client {
	address = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(address), "http://"), "/")
	return &Client{address: address, http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
}

// Status returns a snapshot of the proxy.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var status Status
	err := c.get(ctx, "status", &status)
	return status, err
}

func (c *Client) get(ctx context.Context, path string, reply any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.address+"/api/v1/"+path, nil)
	if err != nil {
		return fmt.Errorf("the admin address %q is not HOST:PORT", c.address)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return fmt.Errorf("no kproxy answers at %s (%w); start one, or give its admin address with --admin", c.address, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		var p problem
		if json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), &p) != nil || p.Error == "" {
			return fmt.Errorf("%s answered %d; is that the admin address of a kproxy?", c.address, resp.StatusCode)
		}
		return errors.New(p.Error)
	}
	if err := json.UnmarshalRead(resp.Body, reply); err != nil {
		return fmt.Errorf("reading the reply of %s: %w", c.address, err)
	}
	return nil
}
