// Package config turns the YAML file, or the flags that stand in for it, into
// a Config that is valid and has every default applied.
//
// The file is read by walking its YAML nodes and not by unmarshalling, so that
// each problem has its line and all of them are reported at once. To add a key,
// add a field here and one read call to its section in sections.go.
package config

import (
	"net/netip"
	"time"
)

// DefaultAdminAddress is where the admin listener binds, and where commands
// look for it, unless told otherwise.
const DefaultAdminAddress = "127.0.0.1:9642"

const (
	defaultDataDir    = "kproxy-data"
	defaultFleetTopic = "_kproxy"
)

// Config is a whole, validated configuration.
type Config struct {
	Clusters map[string]Cluster
	// DefaultCluster takes the topics that have no route. If it is empty they
	// are refused.
	DefaultCluster string
	// Routes are keyed by the name that senders use.
	Routes    map[string]Route
	Listeners []Listener
	Admin     Admin
	// DataDir holds the route journal, the spool and saved records. It is made when first needed.
	DataDir string
	// Fleet is nil for an instance that runs alone.
	Fleet  *Fleet
	Limits Limits
}

// Cluster says how to produce to one Kafka cluster.
type Cluster struct {
	// Brokers are bootstrap addresses, each HOST:PORT.
	Brokers []string
	// Compression is none, gzip, snappy, lz4 or zstd.
	Compression string
	Idempotent  bool
	TLS         *TLS
	SASL        *SASL
}

// Route is the destination of a name that senders use.
type Route struct {
	Cluster, Topic string
	// Partitions pins the count that keys are hashed over. 0 follows the topic.
	Partitions int32
}

// Protocol is what a listener speaks.
type Protocol string

// The protocols, as the file spells them.
const (
	HTTP   Protocol = "http"
	JSONL  Protocol = "jsonl"
	Lines  Protocol = "lines"
	NUL    Protocol = "nul"
	Length Protocol = "length"
	Syslog Protocol = "syslog"
	Kafka  Protocol = "kafka"
)

// Listener is one address that takes records.
type Listener struct {
	// Name is unique among the listeners.
	Name     string
	Protocol Protocol
	// Address is HOST:PORT. An empty host means every interface.
	Address string
	// Topic is where a listener without replies sends, and a jsonl listener's default.
	Topic string
	// KeySeparator splits a frame into key and value, or else KeyField names the
	// member of a JSON frame that is its key. Without either, keys are null.
	KeySeparator, KeyField string
	// NullMarker, if not nil, is the key or value that stands for null.
	NullMarker *string
	// LengthBytes is the size of a length listener's prefix: 2 or 4.
	LengthBytes int
	// Advertise is where a kafka listener tells clients to connect. Empty means
	// the address that each reached.
	Advertise string
	// Spool answers once a record is on disk, and delivers it from there.
	Spool bool
	// RESTAlways200 answers 200 on the REST Proxy's v1 and v2 routes even if records failed.
	RESTAlways200 bool
	// ReplyTimeout is the listener's own, or else that of Limits.
	ReplyTimeout time.Duration

	TLS *TLS
	// AllowFrom and Topics allow everything if they are nil.
	AllowFrom, ProxyProtocolFrom []netip.Prefix
	Topics                       []string
	Users                        []User
	// RateLimit is in records a second; 0 is unlimited.
	RateLimit int32
}

// Admin configures the listener for health checks and commands.
type Admin struct {
	Address string
	// Users may be empty only if Address is on loopback.
	Users []AdminUser
	TLS   *TLS
}

// AdminUser may use the admin API with a bearer token.
type AdminUser struct {
	Name     string
	Token    Secret
	ReadOnly bool
}

// Secret is text that prints redacted.
type Secret string

func (Secret) String() string { return "[redacted]" }

// GoString implements fmt.GoStringer.
func (s Secret) GoString() string { return s.String() }

// Fleet says where several instances keep the journal that they share.
type Fleet struct {
	Cluster, Topic string
	// Name is this instance's, and unique in the fleet.
	Name string
}

// Limits bound memory and waiting.
type Limits struct {
	// MaxRecordBytes and MaxRequestBytes are each at most half of BufferBytes.
	MaxRecordBytes, MaxRequestBytes, BufferBytes int64
	MaxConnections                               int32 // for each listener
	SpoolBytes                                   int64
	ReplyTimeout, ShutdownDelay, ShutdownTimeout time.Duration
}

// DefaultLimits returns the limits of a file that sets none.
func DefaultLimits() Limits {
	return Limits{
		MaxRecordBytes:  1 << 20,
		MaxRequestBytes: 16 << 20,
		BufferBytes:     256 << 20,
		MaxConnections:  10_000,
		SpoolBytes:      10 << 30,
		ReplyTimeout:    30 * time.Second,
		ShutdownTimeout: 25 * time.Second,
	}
}

func defaultCluster() Cluster {
	return Cluster{Compression: "none", Idempotent: true}
}
