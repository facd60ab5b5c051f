package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// address is a checked HOST:PORT.
type address struct {
	host string
	port uint16
}

var hostName = regexp.MustCompile(`^[\w.-]*$`)

func parseAddress(s string) (address, error) {
	if strings.Contains(s, "://") {
		return address{}, errors.New("must be HOST:PORT, with no scheme before it")
	}
	host, portText, err := net.SplitHostPort(s)
	if err != nil {
		return address{}, errors.New("must be HOST:PORT, with an IPv6 host in [ ]")
	}
	host = strings.TrimSpace(host)
	if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) {
		return address{}, errors.New("the host must be a name or an IP address")
	}
	port, err := strconv.ParseUint(strings.TrimSpace(portText), 10, 16)
	if err != nil {
		return address{}, errors.New("the port must be a number up to 65535")
	}
	return address{host, uint16(port)}, nil
}

func (a address) String() string {
	return net.JoinHostPort(a.host, strconv.Itoa(int(a.port)))
}

// ip returns what the host stands for, where that is known without a look-up.
func (a address) ip() netip.Addr {
	switch strings.ToLower(a.host) {
	case "":
		return netip.IPv6Unspecified()
	case "localhost":
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	ip, _ := netip.ParseAddr(a.host) // The zero Addr for any other name.
	return ip.Unmap()
}

// parseBrokers reads one broker, or several with commas between them as in
// Java's bootstrap.servers.
func parseBrokers(s string) ([]string, error) {
	var brokers []string
	for text := range strings.SplitSeq(s, ",") {
		a, err := parseAddress(text)
		if err != nil {
			return nil, err
		}
		if a.host == "" || a.port == 0 {
			return nil, errors.New("a broker needs a host and a port, as in kafka:9092")
		}
		brokers = append(brokers, a.String())
	}
	return brokers, nil
}

func parseAdvertised(s string) (string, error) {
	a, err := parseAddress(s)
	if err == nil && (a.ip().IsUnspecified() || a.port == 0) {
		err = errors.New("must be a host and port that clients can reach, as in kproxy.example.com:9192")
	}
	return a.String(), err
}

// bindings finds addresses that could not be bound together. It maps each one
// to the setting that took it.
type bindings map[address]string

// Stand-ins for a host in bindings.
const (
	everyHost = "*" // The port is taken on every interface.
	someHost  = "?" // The port is taken on at least one.
)

// listener returns a parser that takes an address on behalf of owner.
func (b bindings) listener(owner string) func(string) (string, error) {
	return func(s string) (string, error) {
		a, err := parseAddress(s)
		if err != nil {
			return "", err
		}
		return a.String(), b.take(a, owner)
	}
}

// admin is listener for the admin address.
func (b bindings) admin(owner string, hasUsers bool) func(string) (string, error) {
	return func(s string) (string, error) {
		if a, err := parseAddress(s); err == nil && !hasUsers && !a.ip().IsLoopback() {
			return "", fmt.Errorf("must be on loopback, as in %s, unless a configuration file has admin.users", DefaultAdminAddress)
		}
		return b.listener(owner)(s)
	}
}

func (b bindings) take(a address, owner string) error {
	if a.port == 0 { // The system picks a free one.
		return nil
	}
	host := strings.ToLower(a.host)
	if ip := a.ip(); ip.IsUnspecified() {
		host = everyHost
	} else if ip.IsValid() {
		host = ip.String()
	}
	this, every, some := address{host, a.port}, address{everyHost, a.port}, address{someHost, a.port}
	other := cmp.Or(b[this], b[every])
	if this == every {
		other = b[some]
	}
	if other != "" {
		return fmt.Errorf("is already taken by %s", other)
	}
	b[this], b[some] = owner, owner
	return nil
}
