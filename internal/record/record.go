// Package record is the vocabulary that listeners and the router share: a
// record, its outcome, the batch that it travels in, and the memory budget
// that every batch is charged to.
package record

const (
	// AnyPartition leaves the choice of partition to the partitioner.
	AnyPartition int32 = -1
	// NoTimestamp stamps the record with the time at which it goes to Kafka.
	NoTimestamp int64 = -1
)

// Header is one Kafka record header. A nil Value is Kafka's null.
type Header struct {
	Name  string
	Value []byte
}

// Record is one Kafka record. A nil Key or Value is Kafka's null, which is
// not the same as an empty one. Start from New: the zero value names
// partition 0 and the year 1970.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Timestamp  int64 // epoch milliseconds, or NoTimestamp
	Partition  int32 // or AnyPartition
}

// New returns a record that names neither a partition nor a timestamp.
func New(key, value []byte) Record {
	return Record{Key: key, Value: value, Timestamp: NoTimestamp, Partition: AnyPartition}
}

// Size is the number of bytes in the key, the value and the headers.
func (r *Record) Size() int {
	n := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		n += len(h.Name) + len(h.Value)
	}
	return n
}

// Origin says where records came from.
type Origin struct {
	Listener string
	Address  string
	// Replies is false for senders that cannot be told an outcome. Their
	// records wait for as long as it takes, and are sent again after an error.
	Replies bool
	// Stored says that the records were read from disk, and stay there until they
	// have an outcome. Counted says that they were already counted as received.
	Stored, Counted bool
}

// Sink takes records from listeners. It is safe for concurrent use.
type Sink interface {
	// Crowded returns nil if there is room for more records to topic. If the
	// topic is stuck and has used its share of the budget, it returns a channel
	// that is closed when it is worth asking again.
	Crowded(topic string, replies bool) <-chan struct{}

	// Submit takes a batch without blocking. The sink fills in its results,
	// calls Answer, and calls Release once it has finished with the memory.
	// Batches are stored in the order in which they were submitted.
	Submit(*Batch)

	// Reject counts n records that a listener refused by itself.
	Reject(from Origin, topic string, n int, why *Error)
}
