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

const (
	// handshakeTimeout bounds the PROXY header and the TLS handshake together.
	handshakeTimeout = 10 * time.Second
	// maxTelling is how many refused connections stay open at once to be told why.
	maxTelling = 64
)

// Refuser is a Protocol that can tell a sender why its connection is closed.
type Refuser interface {
	// Refusal is what to write to a connection that has sent nothing yet.
	Refusal(why *record.Error) []byte
}

// handshake learns who the sender is, decides whether it may connect, and sets
// up TLS. Without an error, the connection is to be served.
func (c *Conn) handshake() (id identity, err error) {
	access, stream := &c.setup.opts.Access, net.Conn(c.socket)
	if id, _ = c.identity(); within(access.ProxyFrom, id.peer.Addr()) {
		id.balancer = id.peer.Addr()
		if stream, id.peer, err = readProxyHeader(c.socket, id.peer); err != nil {
			return id, err
		}
	}
	if !access.admits(id.peer.Addr()) {
		return id, record.Errorf(record.Forbidden, "%v is not in the listener's allow_from", id.peer.Addr())
	}
	if access.TLS != nil {
		secured := tls.Server(stream, access.TLS)
		if err := secured.HandshakeContext(context.Background()); err != nil {
			return id, fmt.Errorf("TLS handshake: %w", err)
		}
		stream, id.secured = secured, true
		for _, chain := range secured.ConnectionState().VerifiedChains {
			id.roots = append(id.roots, chain[len(chain)-1])
		}
	}
	c.begin(stream, id)
	return id, nil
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
		peer = unmapped(source)
	}
	early, _ := buffered.Peek(buffered.Buffered())
	return readAhead{socket, bytes.NewReader(bytes.Clone(early))}, peer, nil
}

func unmapped(address *net.TCPAddr) netip.AddrPort {
	return netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), address.AddrPort().Port())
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

// refuse counts and ends a connection that is not served, and tells its sender
// why if the protocol can. It does not block.
func (l *Listener) refuse(c *Conn, peer netip.AddrPort, why error) {
	opts := &c.setup.opts
	if !errors.Is(why, io.EOF) { // which is a health check
		l.refused.Add(1)
		l.refusalLog.Do(func() {
			opts.Log.Warn("refused a connection", zap.String("listener", opts.Name), zap.Stringer("sender", peer), zap.Error(why))
		})
	}
	refuser, can := c.setup.protocol.(Refuser)
	if reason, ok := errors.AsType[*record.Error](why); ok && can && opts.Access.TLS == nil {
		select {
		case l.telling <- struct{}{}:
			l.serving.Go(func() {
				tell(c.socket, refuser.Refusal(reason))
				c.end()
				<-l.telling
			})
			return
		default:
		}
	}
	c.end()
}

// tell waits for the sender to speak, since HTTP clients drop a reply that comes
// before their request, and reads on afterwards, since unread input causes a reset.
func tell(socket *net.TCPConn, text []byte) {
	_ = socket.SetDeadline(time.Now().Add(silence / 2))
	_, _ = socket.Read(make([]byte, 1))
	_ = socket.SetDeadline(time.Now().Add(silence / 2))
	_, _ = socket.Write(text)
	_ = socket.CloseWrite()
	_, _ = io.Copy(io.Discard, socket)
}
