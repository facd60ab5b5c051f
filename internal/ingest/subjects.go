package ingest

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"kproxy/internal/record"
	"kproxy/internal/schema"
	"kproxy/internal/setting"
)

// firstAnswerWithin is how long a sender that cannot wait gives a look-up, from when that began.
const firstAnswerWithin = time.Second

// Subjects name the schemas that records' JSON is encoded with. An empty one leaves its part as it is.
type Subjects struct {
	KeySubject, ValueSubject string
}

// SubjectNamer is ProtocolKeys that name subjects.
type SubjectNamer interface {
	SubjectNames() []string
}

// SubjectKeys returns how to read key_subject and value_subject.
func (s *Subjects) SubjectKeys() []Key {
	return []Key{NewKey("key_subject", &s.KeySubject, parseSubject), NewKey("value_subject", &s.ValueSubject, parseSubject)}
}

// SubjectNames implements SubjectNamer.
func (s *Subjects) SubjectNames() []string {
	return slices.DeleteFunc([]string{s.KeySubject, s.ValueSubject}, func(name string) bool { return name == "" })
}

func parseSubject(s string) (string, error) {
	if _, err := setting.ParseText(s); err != nil {
		return "", err
	}
	if strings.ContainsAny(s, "{}") {
		return "", errors.New("takes no placeholders; name one subject, such as orders-value")
	}
	if !schema.IsSubject(s) {
		return "", errors.New("is not the name of a subject")
	}
	return s, nil
}

// Encoder encodes one sender's records with the latest schemas of some subjects. A nil one changes nothing.
type Encoder struct {
	pass       *Pass
	sender     *record.Sender
	key, value side
}

// side is a subject, and what the registry has said of it since Begin.
type side struct {
	subject string
	schema  *schema.Schema
	failure *record.Error
}

// NewEncoder returns nil if there are no subjects.
func (p *Pass) NewEncoder(subjects Subjects, sender *record.Sender) *Encoder {
	if subjects == (Subjects{}) {
		return nil
	}
	return &Encoder{pass: p, sender: sender, key: side{subject: subjects.KeySubject}, value: side{subject: subjects.ValueSubject}}
}

// Begin has the schemas asked for afresh. Call it for each read.
func (e *Encoder) Begin() {
	if e != nil {
		e.key, e.value = side{subject: e.key.subject}, side{subject: e.value.subject}
	}
}

// AwaitSchemas reports whether the schemas are there. If not, it has waited for recheck.
func (e *Encoder) AwaitSchemas(recheck <-chan time.Time) bool {
	for _, s := range []*side{&e.key, &e.value} {
		if s.subject == "" || s.schema != nil {
			continue
		}
		lookup := e.options().Schemas.Ask(schema.Query{Subject: s.subject})
		select {
		case <-lookup.Done():
		case <-recheck:
			return false
		}
		if s.schema, _ = lookup.Wait(); s.schema == nil {
			<-recheck
			return false
		}
	}
	return true
}

func (e *Encoder) options() *Options { return &e.pass.peer.setup.opts }

// encode replaces a record's key and value with bytes that it appends to buf. With an error, the record is as it was.
func (e *Encoder) encode(buf []byte, r *record.Record) ([]byte, *record.Error) {
	key, value, start := r.Key, r.Value, len(buf)
	var why *record.Error
	if e.key.subject != "" && key != nil {
		if buf, why = e.append(buf, &e.key, key, e.appendKey); why != nil {
			return buf, why
		}
		key, start = buf[start:len(buf):len(buf)], len(buf)
	}
	if e.value.subject != "" && schema.IsNull(value) {
		value = nil
	} else if e.value.subject != "" {
		if buf, why = e.append(buf, &e.value, value, e.appendValue); why != nil {
			return buf, why
		}
		value = buf[start:len(buf):len(buf)]
	}
	r.Key, r.Value = key, value
	return buf, nil
}

type appender func(buf []byte, with *schema.Schema, text []byte) ([]byte, *record.Error)

// append tries a text that does not fit once more, if the subject has a newer schema by now.
func (e *Encoder) append(buf []byte, s *side, text []byte, appendText appender) ([]byte, *record.Error) {
	if s.schema == nil && s.failure == nil {
		s.schema, s.failure = e.latest(s.subject)
	}
	if s.failure != nil {
		return buf, s.failure
	}
	buf, why := appendText(buf, s.schema, text)
	if why == nil || why.Code != record.BadRequest {
		return buf, why
	}
	newest, _ := e.await(e.options().Schemas.Recheck(s.subject))
	if newest == nil || newest.ID == s.schema.ID {
		return buf, why
	}
	s.schema = newest
	return appendText(buf, newest, text)
}

func (e *Encoder) latest(subject string) (*schema.Schema, *record.Error) {
	found, failure := e.await(e.options().Schemas.Ask(schema.Query{Subject: subject}))
	if failure != nil { // Whatever the cause, it is not the sender's to mend.
		return nil, record.Errorf(record.Unavailable, "there is no schema for subject %q: %s", subject, failure.Message)
	}
	return found, nil
}

func (e *Encoder) await(lookup *schema.Lookup) (*schema.Schema, *schema.Failure) {
	if e.options().policy().WhenFull == record.Refuse {
		return AwaitSchema(e.sender, lookup)
	}
	return lookup.WaitUntilAged(firstAnswerWithin)
}

// AwaitSchema waits for a look-up for as long as a sender with replies may.
func AwaitSchema(sender *record.Sender, lookup *schema.Lookup) (*schema.Schema, *schema.Failure) {
	sender.AwaitPeer(lookup.Done(), lookup.Began())
	return lookup.WaitUntilAged(0)
}

func (e *Encoder) appendValue(buf []byte, with *schema.Schema, text []byte) ([]byte, *record.Error) {
	return with.Append(buf, "the value", text, schema.Options{MaxBytes: e.options().MaxRecordBytes})
}

// appendKey also takes a key as the contents of a string, which is what key_field, a placeholder
// and a record object give. So a key that reads null is that word, and not Kafka's null.
func (e *Encoder) appendKey(buf []byte, with *schema.Schema, key []byte) ([]byte, *record.Error) {
	opts := schema.Options{MaxBytes: e.options().MaxRecordBytes}
	var asJSON *record.Error
	if !schema.IsNull(key) && jsontext.Value(key).IsValid(jsontext.AllowDuplicateNames(true)) {
		if buf, asJSON = with.Append(buf, "the key", key, opts); asJSON == nil {
			return buf, nil
		}
	}
	quoted, err := jsontext.AppendQuote(nil, key)
	if err != nil {
		return buf, record.Errorf(record.BadRequest, "the key is not valid UTF-8")
	}
	buf, asString := with.Append(buf, "the key", quoted, opts)
	if asString != nil && asJSON != nil {
		return buf, asJSON
	}
	return buf, asString
}
