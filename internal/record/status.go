package record

import "time"

// ListenerStatus is a snapshot of a listener.
type ListenerStatus struct {
	Name        string `json:"name"`
	Protocol    string `json:"protocol"`
	Address     string `json:"address"`
	Topic       string `json:"topic,omitempty"`
	TLS         bool   `json:"tls"`
	Connections int    `json:"connections"`
	// Refused counts connections that allow_from, max_connections or a handshake turned away.
	Refused int64 `json:"refused"`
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

// SpoolStatus is a snapshot of the spool.
type SpoolStatus struct {
	Bytes      int64      `json:"bytes"`
	LimitBytes int64      `json:"limit_bytes"`
	Logs       []SpoolLog `json:"logs"`
	// DeadLettered and Damaged count records since the start: those that were
	// moved to DeadLetterFile, and those that damage to a file has cost.
	DeadLettered   int64  `json:"dead_lettered"`
	DeadLetterFile string `json:"dead_letter_file,omitempty"`
	Damaged        int64  `json:"damaged"`
}

// SpoolLog is a snapshot of one topic's log.
type SpoolLog struct {
	Topic   string `json:"topic"`
	Records int64  `json:"records"` // not yet delivered
	Bytes   int64  `json:"bytes"`
	// Problem is why the log cannot be written or read, if it cannot.
	Problem      string    `json:"problem,omitempty"`
	ProblemSince time.Time `json:"problem_since,omitzero"`
}
