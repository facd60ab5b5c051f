package config

import (
	"os"
	"strings"
)

// The sections about operating the proxy: admin and fleet.

func (b *builder) readAdmin(o *object) {
	b.Admin.TLS = readServerTLS(o.optional("tls"))
	users := o.optional("users")
	users.needsEntries("user")
	names, tokens := map[string]int{}, map[Secret]int{} // to the line that gave each
	for _, item := range users.items() {
		var u AdminUser
		item.secretObject(func(o *object) {
			if name := o.required("name"); read(name, &u.Name, parseName) {
				unique(name, names, u.Name)
			}
			if token := o.required("token"); readToken(token, &u.Token) {
				unique(token, tokens, u.Token)
			}
			read(o.optional("read_only"), &u.ReadOnly, parseBool)
		})
		b.Admin.Users = append(b.Admin.Users, u)
	}

	f := o.optional("address")
	parse := b.bound.admin("admin.address", users.present())
	if !f.present() {
		_, _ = parse(b.Admin.Address) // Only takes the default, which is valid.
	}
	read(f, &b.Admin.Address, parse)
}

func readToken(f field, dst *Secret) bool {
	if !readSecret(f, dst) {
		return false
	}
	fit := !strings.ContainsFunc(string(*dst), func(r rune) bool { return r <= ' ' || r > '~' })
	if !fit {
		f.failf("must be printable ASCII without spaces, to go in an HTTP header")
	}
	return fit
}

// unique fails a field whose value an earlier one has, without showing it.
func unique[T comparable](f field, lines map[T]int, value T) {
	if line, taken := lines[value]; taken {
		f.failf("is the same as on line %d", line)
	}
	lines[value] = f.line
}

func (b *builder) readFleet(f field) {
	if !f.present() {
		return
	}
	b.Fleet = &Fleet{Topic: defaultFleetTopic}
	f.object(func(o *object) {
		cluster := o.required("cluster")
		read(cluster, &b.Fleet.Cluster, b.parseCluster(cluster))
		read(o.optional("topic"), &b.Fleet.Topic, parseTopic)
		name := o.optional("name")
		if read(name, &b.Fleet.Name, parseName); name.present() {
			return
		}
		var err error
		if b.Fleet.Name, err = os.Hostname(); err != nil {
			name.failf("is required, since this host has no name: %v", err)
		}
	})
}

func (b *builder) isFleetTopic(topic string) bool { return b.Fleet != nil && b.Fleet.Topic == topic }
