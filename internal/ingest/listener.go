// Package ingest is what all listeners share: accepting connections, reading
// them within the budget, and winding them down. A subpackage for each family
// of protocols turns the bytes into records.
package ingest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"kproxy/internal/record"
)

// Options are the settings that every protocol needs.
type Options struct {
	Name     string
	Protocol string
	Address  string
	Topic    string // where records go that name none

	Sink            record.Sink
	Catalog         record.Catalog
	Budget          *record.Budget
	MaxRecordBytes  int
	MaxRequestBytes int
	ReplyTimeout    time.Duration
	Log             *zap.Logger
}

// NewSender returns a sender for one connection or request.
func (o *Options) NewSender(address string, replies bool) *record.Sender {
	return record.NewSender(o.Sink, o.Budget, record.Origin{Listener: o.Name, Address: address, Replies: replies}, o.ReplyTimeout)
}

// Protocol speaks to senders.
type Protocol interface {
	// Serve handles one connection to its end. The listener closes it.
	Serve(*Conn)
	// Replies reports whether senders are told what became of their records.
	Replies() bool
}

// Listener is one listening socket and its connections.
type Listener struct {
	opts     Options
	protocol Protocol
	socket   *net.TCPListener
	done     chan struct{}
	serving  sync.WaitGroup
	cutOff   atomic.Int64

	mu    sync.Mutex
	phase phase
	conns map[*Conn]struct{}
}

// Listen binds the address. Connections queue up until Start.
func Listen(opts Options, protocol Protocol) (*Listener, error) {
	socket, err := net.Listen("tcp", opts.Address)
	if err != nil {
		return nil, fmt.Errorf("listener %s: %w", opts.Name, err)
	}
	tcp, _ := socket.(*net.TCPListener)
	return &Listener{opts: opts, protocol: protocol, socket: tcp, done: make(chan struct{}), conns: map[*Conn]struct{}{}}, nil
}

// Addr is the address that the listener is bound to.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// HasMuteSenders reports whether senders that are not told what became of their
// records may still be connected. A shutdown has to read them to their ends.
func (l *Listener) HasMuteSenders() bool {
	select {
	case <-l.done:
		return false
	default:
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		if c.mute.Load() {
			return true
		}
	}
	return !l.protocol.Replies() // more may be in the backlog
}

// Start serves connections until Drain or Close.
func (l *Listener) Start() {
	go func() {
		defer close(l.done)
		l.accept()
		l.acceptBacklog()
		l.socket.Close()
		l.serving.Wait()
	}()
}

// Done is closed when a started listener has stopped and has no connection left.
func (l *Listener) Done() <-chan struct{} { return l.done }

func (l *Listener) accept() {
	for {
		socket, err := l.socket.AcceptTCP()
		switch {
		case err == nil:
			l.serve(socket)
		case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, net.ErrClosed):
			return
		default: // most likely out of file descriptors
			l.opts.Log.Error("cannot accept a connection", zap.String("listener", l.opts.Name), zap.Error(err))
			time.Sleep(time.Second)
		}
	}
}

// acceptBacklog takes the connections that the kernel has already accepted.
// Their senders may have written everything and gone, and closing the socket
// would throw that away.
func (l *Listener) acceptBacklog() {
	// A deadline can pass before a starved goroutine has tried, so one miss proves nothing.
	for end, misses := time.Now().Add(silence), 0; misses < 2 && time.Now().Before(end); {
		_ = l.socket.SetDeadline(time.Now().Add(glance))
		socket, err := l.socket.AcceptTCP()
		switch {
		case err == nil:
			misses = 0
			l.serve(socket)
		case errors.Is(err, net.ErrClosed):
			return
		case errors.Is(err, os.ErrDeadlineExceeded):
			misses++
		default: // connections that finish give their file descriptors back
			time.Sleep(glance)
		}
	}
}

func (l *Listener) serve(socket *net.TCPConn) {
	c := newConn(l, socket)
	l.mu.Lock()
	l.conns[c] = struct{}{}
	c.enter(l.phase)
	l.mu.Unlock()
	l.serving.Go(func() {
		l.protocol.Serve(c)
		c.Close()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.conns, c)
	})
}

// Drain stops accepting, and has each connection finish what its sender has
// sent. It does not block.
func (l *Listener) Drain() { l.enter(draining) }

// Hurry has each connection take only what has already arrived.
func (l *Listener) Hurry() { l.enter(hurrying) }

// Close ends every connection now.
func (l *Listener) Close() {
	l.enter(closed)
	l.socket.Close()
}

func (l *Listener) enter(p phase) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase == running {
		_ = l.socket.SetDeadline(time.Unix(1, 0))
	}
	l.phase = max(l.phase, p)
	for c := range l.conns {
		c.enter(l.phase)
	}
}

// CutOff counts the senders without replies that were still sending when the
// listener had to close. What they had not got across is lost.
func (l *Listener) CutOff() int64 { return l.cutOff.Load() }
