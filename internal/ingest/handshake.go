package ingest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/pires/go-proxyproto"
	"go.uber.org/zap"

	"kproxy/internal/record"
)

// handshakeTimeout bounds the PROXY header and the TLS handshake together.
const handshakeTimeout = 10 * time.Second

// Refuser is a Protocol that can tell a sender why its connection is closed.
type Refuser interface {
	// Refusal is what to write to a connection that has sent nothing yet.
	Refusal(why *record.Error) []byte
}

// handshake learns who the sender is, decides whether it may connect, and sets
// up TLS. It reports whether the connection is to be served.
func (c *Conn) handshake() bool {
	access := &c.setup.opts.Access
	stream, peer := net.Conn(c.socket), c.peer
	_ = c.socket.SetDeadline(time.Now().Add(handshakeTimeout))
	var err error
	if within(access.ProxyFrom, peer.Addr()) {
		stream, peer, err = readProxyHeader(c.socket, peer)
	}
	if err == nil && !access.admits(peer.Addr()) {
		err = record.Errorf(record.Forbidden, "%v is not in the listener's allow_from", peer.Addr())
	}
	if err == nil && access.TLS != nil {
		secured := tls.Server(stream, access.TLS)
		if stream, err = secured, secured.HandshakeContext(context.Background()); err != nil {
			err = fmt.Errorf("TLS handshake: %w", err)
		}
	}
	if err != nil {
		c.listener.refuse(c.setup, c.socket, peer, err)
		return false
	}
	_ = c.socket.SetDeadline(time.Time{})
	c.begin(stream, peer)
	return true
}

func readProxyHeader(socket net.Conn, balancer netip.AddrPort) (net.Conn, netip.AddrPort, error) {
	buffered := bufio.NewReader(socket)
	if _, err := buffered.Peek(1); err != nil {
		return nil, balancer, err
	}
	header, err := proxyproto.Read(buffered)
	if err != nil {
		return nil, balancer, fmt.Errorf("it is in proxy_protocol_from, and sent no valid PROXY header: %w", err)
	}
	peer := balancer // of its own health checks
	if source, _, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		peer = source.AddrPort()
	}
	early, _ := buffered.Peek(buffered.Buffered())
	return readAhead{socket, bytes.NewReader(bytes.Clone(early))}, peer, nil
}

// readAhead is a connection whose first bytes have been read already.
type readAhead struct {
	net.Conn
	early *bytes.Reader
}

func (c readAhead) Read(p []byte) (int, error) {
	if c.early.Len() > 0 {
		return c.early.Read(p)
	}
	return c.Conn.Read(p)
}

// refuse counts a connection that is not served, and tells its sender if the
// protocol can. It does not block.
func (l *Listener) refuse(s *setup, socket *net.TCPConn, peer netip.AddrPort, why error) {
	if errors.Is(why, io.EOF) { // a health check
		return
	}
	l.refused.Add(1)
	l.refusalLog.Do(func() {
		s.opts.Log.Warn("refused a connection", zap.String("listener", s.opts.Name), zap.Stringer("sender", peer), zap.Error(why))
	})
	refuser, can := s.protocol.(Refuser)
	if reason, ok := errors.AsType[*record.Error](why); ok && can && s.opts.Access.TLS == nil {
		_, _ = socket.Write(refuser.Refusal(reason)) // far less than an empty socket holds
		_ = socket.CloseWrite()
	}
}
