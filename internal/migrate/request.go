package migrate

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// The defaults and limits of a Request.
const (
	DefaultTimeout = 10 * time.Second
	DefaultHoldFor = 5 * time.Minute
	longest        = 24 * time.Hour
	maxTextBytes   = 1000
)

// Request is an operator's command. Each command reads the fields that apply to it.
type Request struct {
	// ID, if given, lets the caller ask what the command is waiting for.
	ID string `json:"id,omitempty"`
	// Routes, or AllFrom for every route on that cluster and the default.
	Routes  []string `json:"routes,omitempty"`
	AllFrom string   `json:"all_from,omitempty"`
	// To is CLUSTER or CLUSTER/TOPIC, in which {topic} is the current topic.
	To            string `json:"to,omitempty"`
	TimeoutMS     int64  `json:"timeout_ms,omitzero"`
	ForMS         int64  `json:"for_ms,omitzero"`
	Partitions    int32  `json:"partitions,omitzero"`
	Mirrored      bool   `json:"mirrored,omitzero"`
	IgnoreWriters bool   `json:"ignore_writers,omitzero"`
	Force         bool   `json:"force,omitzero"`
	By            string `json:"by,omitempty"`
	Reason        string `json:"reason,omitempty"`
}

func (r *Request) timeout() time.Duration {
	return cmp.Or(time.Duration(r.TimeoutMS)*time.Millisecond, DefaultTimeout)
}

func (r *Request) holdFor() time.Duration {
	return cmp.Or(time.Duration(r.ForMS)*time.Millisecond, DefaultHoldFor)
}

func (r *Request) validate() error {
	r.To, r.AllFrom = strings.TrimSpace(r.To), strings.TrimSpace(r.AllFrom)
	switch {
	case (len(r.Routes) == 0) == (r.AllFrom == ""):
		return invalidf("name the routes, or give --all-from CLUSTER, but not both")
	case min(r.TimeoutMS, r.ForMS) < 0 || max(r.TimeoutMS, r.ForMS) > longest.Milliseconds():
		return invalidf("--timeout and --for must be positive and at most 24h")
	case r.Partitions < 0:
		return invalidf("--partitions must be at least 1")
	case r.Mirrored && r.IgnoreWriters:
		return invalidf("choose one of --mirrored and --ignore-writers")
	case r.Mirrored && r.Force:
		return invalidf("--force cannot wait for a mirror, since the source does not answer; stop the mirror, and leave out --mirrored")
	}
	return checkText(r.ID, r.By, r.Reason)
}

func checkText(texts ...string) error {
	for _, text := range texts {
		if len(text) > maxTextBytes {
			return invalidf("a reason or name may have at most %d bytes", maxTextBytes)
		}
	}
	return nil
}

// Error is a command that was refused, or an attempt that failed.
type Error struct {
	Message string `json:"error"`
	// Invalid says that the request itself is wrong.
	Invalid bool `json:"-"`
	// Findings are those of the pre-flight, if that is what failed.
	Findings []Finding `json:"findings,omitempty"`
}

func (e *Error) Error() string { return e.Message }

func invalidf(format string, args ...any) error {
	return &Error{Message: fmt.Sprintf(format, args...), Invalid: true}
}

func refusef(format string, args ...any) error { return &Error{Message: fmt.Sprintf(format, args...)} }
