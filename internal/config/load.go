package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	maxFileBytes = 1 << 20
	// Aliases let a small file stand for a huge or an endless one.
	maxExpandedBytes = 4 * maxFileBytes
	maxDepth         = 32
)

// Load reads and parses the file at path.
func Load(path string) (*Config, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	return Parse(path, data)
}

// Parse reads a configuration from data, taking ${NAME} from the environment.
// Its error has a line of text for each problem, "name:LINE: field: cause",
// and never shows a value that came from the environment.
func Parse(name string, data []byte) (*Config, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %s", name, formatSize(maxFileBytes))
	}
	r := &report{file: name}
	root := parseYAML(r, data)
	if root == nil {
		return nil, r.err()
	}
	cfg := readConfig(field{report: r}.child("", root.Line, root))
	if err := r.err(); err != nil {
		return nil, err
	}
	return cfg, nil
}

// parseYAML returns the file's one document, or reports why not and returns nil.
func parseYAML(r *report, data []byte) *yaml.Node {
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			reportSyntax(r, data, err)
			return nil
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			r.add(document.Line, "a second YAML document starts here; the configuration must be one")
			return nil
		}
		root = document.Content[0]
	}
	if root == nil {
		r.add(1, "the file has no settings; it needs at least clusters and listeners")
		return nil
	}
	budget := maxExpandedBytes
	if n := firstExcess(root, 0, &budget); n != nil {
		r.add(n.Line, fmt.Sprintf("with its aliases expanded, the file is larger than %s or nested more than %d deep",
			formatSize(maxExpandedBytes), maxDepth))
		return nil
	}
	return root
}

// firstExcess walks n with aliases followed, and returns the node at which the
// budget or the depth ran out, or nil.
func firstExcess(n *yaml.Node, depth int, budget *int) *yaml.Node {
	*budget -= 1 + len(n.Value)
	if *budget < 0 || depth > maxDepth {
		return n
	}
	if n.Kind == yaml.AliasNode && firstExcess(n.Alias, depth+1, budget) != nil {
		return n
	}
	for _, child := range n.Content {
		if excess := firstExcess(child, depth+1, budget); excess != nil {
			return excess
		}
	}
	return nil
}

// reportSyntax adds the likely cause to the YAML library's message, which
// speaks of tokens. It does not quote the line: that may hold a secret.
func reportSyntax(r *report, data []byte, err error) {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.add(1, "not valid YAML: "+err.Error())
		return
	}
	line, from := syntax.Mark.Line, syntax.ContextMark.Line
	if strings.Contains(syntax.ContextMsg, "simple key") { // Noticed only at the next key.
		line = from
	}
	if line == 0 { // Bytes that are not text come with an offset only.
		line = 1 + bytes.Count(data[:min(syntax.Mark.Index, len(data))], []byte("\n"))
	}
	message := "not valid YAML: " + syntax.Message
	if from > 0 && from != line {
		message += fmt.Sprintf(" (%s that starts on line %d)", syntax.ContextMsg, from)
	}
	lines := strings.Split(string(data), "\n")
	switch text := lines[min(line, len(lines))-1]; {
	case syntax.Stage == yaml.ReaderStage:
		message += "; save the file as UTF-8 text"
	case strings.HasPrefix(strings.TrimLeft(text, " -"), "\t"):
		message = "the line is indented with a tab; YAML takes only spaces"
	case strings.Contains(text, "\u00a0"):
		message = "the line has a no-break space (U+00A0), as text copied from a page may; use a plain space"
	case strings.HasPrefix(text, "```"):
		message = "the line is a Markdown code fence; remove it"
	case strings.Contains(text, "${"):
		message += `; inside [ ] or { }, put "${NAME}" in quotes`
	}
	r.add(line, message)
}
