package ingest

import (
	"cmp"
	"slices"
	"time"
)

const listedSenders = 20

// Status is a snapshot of a listener.
type Status struct {
	Name        string `json:"name"`
	Protocol    string `json:"protocol"`
	Address     string `json:"address"`
	Topic       string `json:"topic,omitempty"`
	Connections int    `json:"connections"`
	// Senders are some of the connections: first those that have sent bytes but
	// no record, which suggests a wrong framing, and then the busiest.
	Senders []SenderStatus `json:"senders"`
}

// SenderStatus is a snapshot of a connection.
type SenderStatus struct {
	Address string    `json:"address"`
	Since   time.Time `json:"since"`
	Bytes   int64     `json:"bytes"`
	Records int64     `json:"records"`
}

// Unframed reports whether the sender has sent bytes but no record.
func (s SenderStatus) Unframed() bool { return s.Bytes > 0 && s.Records == 0 }

// Status returns a snapshot of the listener.
func (l *Listener) Status() Status {
	l.mu.Lock()
	senders := make([]SenderStatus, 0, len(l.conns))
	for c := range l.conns {
		senders = append(senders, SenderStatus{c.remote, c.opened, c.bytes.Load(), c.records.Load()})
	}
	l.mu.Unlock()
	slices.SortFunc(senders, func(a, b SenderStatus) int {
		switch {
		case a.Unframed() == b.Unframed():
			return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Address, b.Address))
		case a.Unframed():
			return -1
		}
		return 1
	})
	return Status{
		Name: l.opts.Name, Protocol: l.opts.Protocol, Address: l.Addr().String(), Topic: l.opts.Topic,
		Connections: len(senders), Senders: senders[:min(len(senders), listedSenders)],
	}
}
