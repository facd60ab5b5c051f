package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"kproxy/internal/record"
)

// TLS is the contents of the files that a tls section names, so two are equal
// only while those are unchanged. A nil *TLS means no TLS.
type TLS struct {
	// CA verifies the other side: a broker, or a sender's client certificate.
	CA, Cert   string
	Key        Secret
	ServerName string
}

// Client returns the settings for connecting, or nil.
func (t *TLS) Client() *tls.Config {
	if t == nil {
		return nil
	}
	return &tls.Config{RootCAs: t.pool(), Certificates: t.certificates(), ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
}

// Server returns the settings for listening, or nil.
func (t *TLS) Server() *tls.Config {
	if t == nil {
		return nil
	}
	c := &tls.Config{ClientCAs: t.pool(), Certificates: t.certificates(), MinVersion: tls.VersionTLS12}
	if c.ClientCAs != nil {
		c.ClientAuth = tls.RequireAndVerifyClientCert
	}
	// A sender that never reads would leave the ticket unread, and then its close
	// would reset the connection and throw away its last records.
	c.SessionTicketsDisabled = true
	return c
}

func (t *TLS) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(t.CA)) {
		return nil
	}
	return pool
}

func (t *TLS) certificates() []tls.Certificate {
	pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
	if err != nil {
		return nil
	}
	return []tls.Certificate{pair}
}

// SASL is how to log in to a cluster, with Password or else with SecretFile.
type SASL struct {
	// Mechanism is plain, scram-sha-256, scram-sha-512 or oauthbearer.
	Mechanism  string
	Username   string
	Password   Secret
	SecretFile string // of a password or token; it is read at each login
}

// User may send over HTTP, with Password by Basic or Token by Bearer.
type User struct {
	Name            string
	Password, Token Secret
	Topics          []string // nil allows all that the listener does
}

// fileParser returns a parser of a path, which gives the file's contents.
func fileParser(f field) func(string) (string, error) {
	return func(path string) (string, error) {
		file, err := os.Open(f.relative(path))
		var data []byte
		if err == nil {
			defer file.Close()
			data, err = io.ReadAll(io.LimitReader(file, maxFileBytes))
		}
		if cause, ok := errors.AsType[*fs.PathError](err); ok { // the path may come from the environment
			return "", fmt.Errorf("cannot be read: %w", cause.Err)
		}
		return strings.TrimPrefix(string(data), "\ufeff"), err
	}
}

func readClientTLS(f field) (t *TLS) {
	if f.present() {
		t = &TLS{}
		f.object(func(o *object) {
			readCA(o.optional("ca_file"), t)
			readKeyPair(o.optional("cert_file"), o.optional("key_file"), t)
			read(o.optional("server_name"), &t.ServerName, parseText)
		})
	}
	return t
}

func readServerTLS(f field) (t *TLS) {
	if f.present() {
		t = &TLS{}
		f.object(func(o *object) {
			if cert, key := o.required("cert_file"), o.required("key_file"); cert.present() && key.present() {
				readKeyPair(cert, key, t)
			}
			readCA(o.optional("client_ca_file"), t)
		})
	}
	return t
}

func readCA(f field, t *TLS) {
	if read(f, &t.CA, fileParser(f)) && t.pool() == nil {
		f.reject(errors.New("holds no certificate in PEM form"))
	}
}

func readKeyPair(cert, key field, t *TLS) {
	var keyText string
	switch {
	case cert.present() && !key.present():
		cert.failf("needs key_file too")
	case key.present() && !cert.present():
		key.failf("needs cert_file too")
	case key.present() && key.node.Kind == yaml.ScalarNode && strings.Contains(key.node.Value, "PRIVATE KEY"):
		key.failf("must be the path of a file, not the key itself")
	case read(cert, &t.Cert, fileParser(cert)) && read(key, &keyText, fileParser(key)):
		t.Key = Secret(keyText)
		if _, err := tls.X509KeyPair([]byte(t.Cert), []byte(keyText)); err != nil {
			cert.failf("with key_file, it is not a certificate and its unencrypted key in PEM form: %s", strings.TrimPrefix(err.Error(), "tls: "))
		}
	}
}

// secretObject is object where a secret is written. A missing space or a comma
// makes a key of the secret, so an unknown key without a value is not shown.
func (f field) secretObject(readKeys func(*object)) {
	f.object(func(o *object) {
		readKeys(o)
		o.members = slices.DeleteFunc(o.members, func(e entry) bool {
			stray := e.blank() && !slices.Contains(o.known, e.key)
			if stray {
				f.child(f.path, e.line, e.node).failf("has text that is not a known key; put a space after each colon, and quotes round a secret")
			}
			return stray
		})
	})
}

func readSASL(f field) (s *SASL) {
	if !f.present() {
		return nil
	}
	s = &SASL{}
	f.secretObject(func(o *object) {
		known := read(o.required("mechanism"), &s.Mechanism, oneOf("plain", "scram-sha-256", "scram-sha-512", "oauthbearer"))
		username, password, passwordFile, tokenFile := o.optional("username"), o.optional("password"), o.optional("password_file"), o.optional("token_file")
		switch {
		case !known:
		case s.Mechanism == "oauthbearer" && (!tokenFile.present() || username.present() || password.present() || passwordFile.present()):
			f.failf("oauthbearer takes token_file, and no username or password")
		case s.Mechanism != "oauthbearer" && (tokenFile.present() || !username.present() || password.present() == passwordFile.present()):
			f.failf("%s takes a username, and either password or password_file", s.Mechanism)
		}
		read(username, &s.Username, parseText)
		readSecret(password, &s.Password)
		for _, file := range []field{passwordFile, tokenFile} {
			read(file, &s.SecretFile, func(path string) (string, error) {
				_, err := fileParser(file)(path)
				return file.relative(path), err
			})
		}
	})
	return s
}

// readList reads a list that must not be empty, or one value that stands for a list of one.
func readList[T any](f field, what string, parse func(string) (T, error)) (all []T) {
	items := []field{f}
	if f.blank() || f.node.Kind != yaml.ScalarNode {
		f.needsEntries(what)
		items = f.items()
	}
	for _, item := range items {
		var value T
		if read(item, &value, parse) {
			all = append(all, value)
		}
	}
	return all
}

func parseNetwork(s string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(s); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	network, err := netip.ParsePrefix(s)
	if err != nil {
		return network, errors.New("must be a network such as 10.0.0.0/8, or one IP address")
	}
	return network.Masked(), nil
}

func parsePattern(s string) (string, error) {
	if err := record.CheckTopic(strings.ReplaceAll(s, "*", "x")); err != nil {
		return "", fmt.Errorf("%w, with * for anything", err)
	}
	return s, nil
}

func readUsers(f field) (users []User) {
	f.needsEntries("user")
	names, tokens := map[string]int{}, map[Secret]int{} // to the line that gave each
	for _, item := range f.items() {
		var u User
		item.secretObject(func(o *object) {
			name, password, token := o.required("name"), o.optional("password"), o.optional("token")
			if read(name, &u.Name, parseName) {
				unique(name, names, u.Name)
			}
			if readSecret(password, &u.Password) && strings.Contains(u.Name, ":") {
				name.failf("cannot have a colon, which ends the name in Basic authorization")
			}
			if readToken(token, &u.Token) {
				unique(token, tokens, u.Token)
			}
			if password.present() == token.present() {
				item.failf("needs either a password or a token")
			}
			u.Topics = readList(o.optional("topics"), "topic", parsePattern)
		})
		users = append(users, u)
	}
	return users
}

// readAccess reads the keys that say who may send what to a listener.
func readAccess(o *object, l *Listener) {
	l.TLS = readServerTLS(o.optional("tls"))
	l.AllowFrom = readList(o.optional("allow_from"), "network", parseNetwork)
	l.ProxyProtocolFrom = readList(o.optional("proxy_protocol_from"), "network", parseNetwork)
	read(o.optional("rate_limit"), &l.RateLimit, parseCount)
	topics := o.optional("topics")
	l.Topics = readList(topics, "topic", parsePattern)
	if l.Topic != "" && !record.Patterns(l.Topics).Allow(l.Topic) {
		topics.failf("does not allow the listener's own topic")
	}
}
