package secured

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kproxy/integration/await"
	"kproxy/integration/cluster"
	"kproxy/integration/proxy"
)

// An account is a principal that one test has to itself, with no ACL yet, and a topic for its route.
type account struct {
	*rig
	name, password string
	topic          cluster.Topic
	admin          *kadm.Client
}

func (r *rig) newAccount(t *testing.T) *account {
	t.Helper()
	a := &account{rig: r, name: rand.Text(), admin: r.kafka.Admin(t)}
	a.changePassword(t, kadm.ScramSha512)
	a.topic = r.newTopic(t)
	return a
}

func (r *rig) newTopic(t *testing.T) cluster.Topic {
	t.Helper()
	return r.kafka.CreateTopic(t, cluster.TopicSpec{Partitions: 1})
}

// changePassword does not wait for the broker to learn of it. It learns of changes in order, so a later grant does.
func (a *account) changePassword(t *testing.T, mechanism kadm.ScramMechanism) {
	t.Helper()
	a.password = "hush-" + rand.Text()
	altered, err := a.admin.AlterUserSCRAMs(await.Context(t), nil, []kadm.UpsertSCRAM{{User: a.name, Mechanism: mechanism, Iterations: 4096, Password: a.password}})
	must(t, errors.Join(err, altered.Error()))
}

// token gives one of Kafka's unsecured tokens, which has a line end as a file's would.
func (a *account) token(expires time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, a.name, time.Now().Add(expires).Unix())
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + ".\n"
}

// secrets matches every password of these tests, the claims of every token, and a key.
var secrets = regexp.MustCompile(`hush-|eyJzdWIi|PRIVATE KEY`)

func wantNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if secrets.MatchString(text) {
		t.Errorf("%s shows a secret:\n%s", where, text)
	}
}

type acl struct {
	operation string // as Kafka's tools spell it
	kind      kmsg.ACLResourceType
	resource  string
}

func onTopic(operation, topic string) acl { return acl{operation, kmsg.ACLResourceTypeTopic, topic} }

func (a *account) grant(t *testing.T, acls ...acl) {
	t.Helper()
	for _, entry := range acls {
		created, err := a.admin.CreateACLs(await.Context(t), a.filter(t, entry))
		must(t, err)
		must(t, created[0].Err)
		a.awaitACL(t, entry, 1)
	}
}

func (a *account) revoke(t *testing.T, entry acl) {
	t.Helper()
	_, err := a.admin.DeleteACLs(await.Context(t), a.filter(t, entry))
	must(t, err)
	a.awaitACL(t, entry, 0)
}

func (a *account) filter(t *testing.T, entry acl) *kadm.ACLBuilder {
	t.Helper()
	operation, err := kmsg.ParseACLOperation(entry.operation)
	must(t, err)
	b := kadm.NewACLs().Allow("User:" + a.name).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
	if entry.kind == kmsg.ACLResourceTypeGroup {
		return b.Groups(entry.resource)
	}
	return b.Topics(entry.resource)
}

func (a *account) awaitACL(t *testing.T, entry acl, want int) {
	t.Helper()
	await.That(t, "the broker has the change of ACL", func(ctx context.Context) error {
		found, err := a.admin.DescribeACLs(ctx, a.filter(t, entry))
		if err == nil && len(found[0].Described) != want {
			err = fmt.Errorf("it lists %+v", found[0])
		}
		return err
	})
}

// commit gives a group an offset of the account's topic.
func (a *account) commit(t *testing.T, group string) {
	t.Helper()
	await.That(t, "the group has a coordinator", func(ctx context.Context) error {
		var offsets kadm.Offsets
		offsets.AddOffset(a.topic.Name, 0, 0, -1)
		err := a.admin.CommitAllOffsets(ctx, group, offsets)
		if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
			return errors.Join(err, await.ErrHopeless)
		}
		return err
	})
}

// at gives a cluster's settings: the address of one of the node's listeners, and the rest as given.
func (r *rig) at(listener string, rest ...string) string {
	return strings.Join(append([]string{fmt.Sprintf("brokers: [%q]", r.kafka.Listeners[listener])}, rest...), ", ")
}

func (r *rig) tls(rest ...string) string {
	return fmt.Sprintf("tls: {%s}", strings.Join(append([]string{fmt.Sprintf("ca_file: %q", r.authority.CertFile)}, rest...), ", "))
}

func password(mechanism, user, password string) string {
	return fmt.Sprintf("sasl: {mechanism: %s, username: %q, password: %q}", mechanism, user, password)
}

func tokenFile(path string) string {
	return fmt.Sprintf("sasl: {mechanism: oauthbearer, token_file: %q}", path)
}

// scram gives the settings that most tests connect with.
func (a *account) scram() string {
	return a.at(withLogin, a.tls(), password("scram-sha-512", a.name, a.password))
}

// config gives a file with the route "orders" to the account's topic, and any further lines.
func (a *account) config(settings string, lines ...string) string {
	return fmt.Sprintf(`
clusters: {main: {%s}}
routes: {orders: {cluster: main, topic: %s}}
listeners: [{protocol: http, address: "127.0.0.1:0"}, {protocol: lines, address: "127.0.0.1:0", topic: orders}]
admin: {address: "127.0.0.1:0"}
%s`, settings, a.topic.Name, strings.Join(lines, "\n"))
}

func fleet(topic, member string) string {
	return fmt.Sprintf("fleet: {cluster: main, topic: %s, name: %s}", topic, member)
}

// launch starts a proxy whose log must show no secret.
func (r *rig) launch(t *testing.T, config string) *proxy.Proxy {
	t.Helper()
	p := r.kproxy.Launch(t, config)
	t.Cleanup(func() { wantNoSecret(t, "the log", strings.Join(p.Log(t), "\n")) })
	return p
}

func (r *rig) serve(t *testing.T, config string) *proxy.Proxy {
	t.Helper()
	p := r.launch(t, config)
	p.AwaitReady(t)
	return p
}
