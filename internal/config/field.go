package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// field is one place in the file. A nil node means that the file leaves it out.
type field struct {
	report *report
	path   string // As in listeners[0].address.
	line   int
	node   *yaml.Node
}

func (f field) child(path string, line int, node *yaml.Node) field {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return field{report: f.report, path: path, line: line, node: node}
}

func (f field) member(name string, line int, node *yaml.Node) field {
	if quoted := quote(name); name == "" || quoted != `"`+name+`"` || strings.Contains(name, " ") {
		name = quoted
	}
	if f.path != "" {
		name = f.path + "." + name
	}
	return f.child(name, line, node)
}

func (f field) present() bool { return f.node != nil }

// blank reports whether the field is left out or has nothing after its colon.
func (f field) blank() bool { return f.node == nil || isNull(f.node) }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (f field) failf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if f.path != "" {
		text = f.path + ": " + text
	}
	f.report.add(f.line, text)
}

// reject reports a wrong value. It shows the value as written, with ${NAME}
// unexpanded, which is what keeps the environment out of messages.
func (f field) reject(err error) {
	f.failf("%s: %v", quote(f.node.Value), err)
}

// is reports whether the field is of the given kind, and fails it if not.
func (f field) is(kind yaml.Kind) bool {
	if f.node.Kind == kind {
		return true
	}
	words := map[yaml.Kind]string{
		yaml.ScalarNode:   "a single value",
		yaml.SequenceNode: "a list",
		yaml.MappingNode:  `"key: value" pairs`,
	}
	f.failf("expected %s, found %s", words[kind], words[f.node.Kind])
	return false
}

// read stores the field's value in dst and reports whether it did. A field that
// is left out or wrong leaves dst, the default, alone.
func read[T any](f field, dst *T, parse func(string) (T, error)) bool {
	return readExact(f, dst, func(s string) (T, error) { return parse(strings.TrimSpace(s)) })
}

// readExact is read for a value whose outer spaces matter.
func readExact[T any](f field, dst *T, parse func(string) (T, error)) bool {
	switch {
	case !f.present() || !f.is(yaml.ScalarNode):
		return false
	case f.blank():
		f.failf("has no value")
		return false
	case !strings.HasPrefix(f.node.ShortTag(), "!!"):
		f.failf("the YAML tag %s means nothing here; ${NAME} reads the environment", quote(f.node.Tag))
		return false
	}
	text, err := expand(f.node.Value)
	if err != nil {
		f.failf("%v", err)
		return false
	}
	value, err := parse(text)
	if err != nil {
		f.reject(err)
		return false
	}
	*dst = value
	return true
}

// reference matches the escape $${, a whole ${NAME}, or the start of a broken one.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*\})?`)

// expand replaces each ${NAME}. It runs on parsed values, so the environment
// cannot change the file's structure. os.Expand would also take a bare $NAME.
func expand(text string) (string, error) {
	var first error
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		name, whole := strings.CutSuffix(match[len("${"):], "}")
		value, set := os.LookupEnv(name)
		switch {
		case first != nil:
		case !whole:
			first = errors.New("write an environment variable as ${NAME}, and a literal ${ as $${")
		case !set:
			first = fmt.Errorf("the environment variable %s is not set", name)
		}
		return value
	})
	return expanded, first
}

// readSecret is read for a value that no message may show.
func readSecret(f field, dst *Secret) bool {
	if !read(f, dst, func(s string) (Secret, error) { return Secret(s), nil }) {
		return false
	}
	if *dst == "" {
		f.failf("cannot be empty")
	}
	return *dst != ""
}

// relative takes a path as relative to the file.
func (f field) relative(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.report.file), path)
}

// items returns the entries of a list.
func (f field) items() []field {
	if f.blank() || !f.is(yaml.SequenceNode) {
		return nil
	}
	items := make([]field, len(f.node.Content))
	for i, n := range f.node.Content {
		items[i] = f.child(fmt.Sprintf("%s[%d]", f.path, i), n.Line, n)
	}
	return items
}

// entry is one key of a mapping, with its value.
type entry struct {
	key string
	field
}

// entries returns a mapping's own keys in order, then those that "<<" merges in.
func (f field) entries() []entry {
	if f.blank() || !f.is(yaml.MappingNode) {
		return nil
	}
	var own, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(f.node.Content, 2) {
		key := f.child(f.path, pair[0].Line, pair[0])
		if !key.is(yaml.ScalarNode) {
			continue
		}
		e := entry{key.node.Value, f.member(key.node.Value, key.line, pair[1])}
		if first, seen := lines[e.key]; seen {
			e.failf("is already set on line %d", first)
			continue
		}
		lines[e.key] = e.line
		if key.node.ShortTag() != "!!merge" {
			own = append(own, e)
			continue
		}
		sources := []*yaml.Node{e.node}
		if e.node.Kind == yaml.SequenceNode {
			sources = e.node.Content
		}
		for _, source := range sources {
			merged = append(merged, f.child(f.path, e.line, source).entries()...)
		}
	}
	for _, e := range merged {
		if _, seen := lines[e.key]; !seen {
			lines[e.key] = e.line
			own = append(own, e)
		}
	}
	return own
}

// object is a mapping with fixed keys. It learns them as they are asked for.
type object struct {
	field
	members []entry
	known   []string
	missing []entry
}

// object calls readKeys, then reports the keys that it did not ask for and
// those that it needed and did not find.
func (f field) object(readKeys func(*object)) {
	if !f.blank() && !f.is(yaml.MappingNode) {
		return
	}
	o := &object{field: f, members: f.entries()}
	readKeys(o)
	for _, e := range o.members {
		if slices.Contains(o.known, e.key) {
			continue
		}
		e.failf("unknown key; %s", suggest(e.key, o.known))
		// A misspelt key is one problem, not two.
		meant := nearest(e.key, o.known)
		o.missing = slices.DeleteFunc(o.missing, func(m entry) bool { return m.key == meant })
	}
	for _, m := range o.missing {
		m.failf("is required")
	}
}

func (o *object) optional(key string) field {
	o.known = append(o.known, key)
	for _, e := range o.members {
		if e.key == key {
			return e.field
		}
	}
	return o.member(key, o.line, nil)
}

func (o *object) required(key string) field {
	f := o.optional(key)
	if !f.present() {
		o.missing = append(o.missing, entry{key, f})
	}
	return f
}

// needsEntries fails a list or mapping that is there but empty.
func (f field) needsEntries(what string) {
	if f.present() && (f.blank() || f.node.Kind != yaml.ScalarNode && len(f.node.Content) == 0) {
		f.failf("needs at least one %s", what)
	}
}
