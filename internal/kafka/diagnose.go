package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const probeTimeout = 3 * time.Second

// Diagnose connects to the cluster a step at a time, and returns the first thing
// that is wrong and what to change, or nil if every broker answers.
func (c Cluster) Diagnose(ctx context.Context) error {
	var brokers []kmsg.MetadataResponseBroker
	var mu sync.Mutex
	errs := c.tryEach(ctx, c.Brokers, func(found []kmsg.MetadataResponseBroker) {
		mu.Lock()
		defer mu.Unlock()
		brokers = found
	})
	if !slices.Contains(errs, nil) {
		// An address that leads to something says more than one that does not.
		i := slices.IndexFunc(errs, func(err error) bool { return !errors.Is(err, errUnreachable) })
		if i < 0 {
			return fmt.Errorf("no broker answers at %s (%w). Check the addresses in brokers, and that Kafka is running", strings.Join(c.Brokers, ", "), errs[0])
		}
		return errs[i]
	}
	advertised := make([]string, len(brokers))
	for i, b := range brokers {
		advertised[i] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	for i, err := range c.tryEach(ctx, advertised, func([]kmsg.MetadataResponseBroker) {}) {
		if errors.Is(err, errUnreachable) {
			return fmt.Errorf("the cluster answers, but broker %d advertises %s, which does not (%w). Correct its advertised.listeners, or make that address reachable from here",
				brokers[i].NodeID, advertised[i], err)
		}
		if err != nil {
			return fmt.Errorf("broker %d: %w", brokers[i].NodeID, err)
		}
	}
	return nil
}

var errUnreachable = errors.New("cannot connect")

func (c Cluster) tryEach(ctx context.Context, addresses []string, found func([]kmsg.MetadataResponseBroker)) []error {
	errs := make([]error, len(addresses))
	var tasks sync.WaitGroup
	for i, address := range addresses {
		tasks.Go(func() {
			resp, err := c.ask(ctx, address, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
			if metadata, ok := resp.(*kmsg.MetadataResponse); ok && err == nil {
				found(metadata.Brokers)
			} else {
				errs[i] = c.explain(ctx, address, err)
			}
		})
	}
	tasks.Wait()
	return errs
}

// ask sends one request to one address, once.
func (c Cluster) ask(ctx context.Context, address string, req kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	c.Brokers = []string{address}
	client, err := c.NewClient(kgo.RequestRetries(0))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.SeedBrokers()[0].Request(ctx, req)
}

// explain finds out why a request to an address failed.
func (c Cluster) explain(ctx context.Context, address string, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("%w: %w", errUnreachable, op.Err)
	}
	if why := explainTLS(address, err); why != nil {
		return why
	}
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Errorf("%s refused the login: the user name, password or token is wrong. Correct it under sasl", address)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("%s does not offer %s. Set sasl.mechanism to one of its sasl.enabled.mechanisms", address, c.Login.Mechanism)
	case errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("%s does not use SASL. Remove sasl, or name the broker's SASL port", address)
	}
	if c.Login != nil {
		if _, err := c.Login.Secret(); err != nil {
			return err
		}
	}
	return c.explainSilence(ctx, address, err)
}

func explainTLS(address string, err error) error {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, invalid := errors.AsType[*tls.CertificateVerificationError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	switch {
	case untrusted:
		return fmt.Errorf("the certificate of %s is not trusted. Set tls.ca_file to the authority that signed it", address)
	case wrongName:
		return fmt.Errorf("the certificate of %s is for another name (%w). Use that name in brokers, or set tls.server_name", address, errors.Unwrap(err))
	case invalid:
		return fmt.Errorf("the certificate of %s is not valid (%w). Renew it, or correct this host's clock", address, err)
	case isOp && op.Op == "remote error":
		return fmt.Errorf("%s ended the TLS handshake (%w): it wants a client certificate that it trusts. Set tls.cert_file and tls.key_file to one", address, op.Err)
	}
	return nil
}

// explainSilence is for a broker that hung up or said nothing, which is all that
// Kafka does about a missing TLS or SASL.
func (c Cluster) explainSilence(ctx context.Context, address string, err error) error {
	bare := c
	bare.Login = nil
	versions := kmsg.NewPtrApiVersionsRequest() // answered before any login
	if _, bareErr := bare.ask(ctx, address, versions); bareErr == nil {
		if c.Login == nil {
			return fmt.Errorf("%s hangs up on a client that does not log in. Add sasl to the cluster", address)
		}
		return fmt.Errorf("%s refused the login (%w). Correct the mechanism, user name, password or token under sasl", address, err)
	}
	dialCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	socket, dialErr := new(net.Dialer).DialContext(dialCtx, "tcp", address)
	if dialErr != nil {
		return fmt.Errorf("%w: %w", errUnreachable, dialErr)
	}
	defer socket.Close()
	// With no roots this cannot succeed, but it gets as far as a certificate if there is one.
	handshakeErr := tls.Client(socket, &tls.Config{ServerName: "kproxy", RootCAs: x509.NewCertPool()}).HandshakeContext(dialCtx)
	_, speaksTLS := errors.AsType[*tls.CertificateVerificationError](handshakeErr)
	bare.TLS = nil
	switch {
	case speaksTLS && c.TLS == nil:
		return fmt.Errorf("%s speaks TLS. Add tls to the cluster, with ca_file unless its certificate is publicly trusted", address)
	case speaksTLS:
		return fmt.Errorf("%s hung up after the TLS handshake (%w): it may want a client certificate that it trusts. Set tls.cert_file and tls.key_file to one", address, err)
	case c.TLS != nil:
		if _, plainErr := bare.ask(ctx, address, versions); plainErr == nil {
			return fmt.Errorf("%s does not speak TLS. Remove tls, or name the broker's TLS port", address)
		}
	}
	return fmt.Errorf("something listens at %s, but no broker answers there (%w). Check the port, and that Kafka has started", address, err)
}
