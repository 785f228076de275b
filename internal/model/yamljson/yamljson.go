// Package yamljson turns the YAML or JSON that a user typed into a JSON object for Ray.
//
// Values mean what they mean to Kubernetes' own YAML reader (YAML 1.1: "yes" is true, "010" is 8),
// except under a key named env_vars, where every scalar is the string that was typed.
// Errors name the line and quote no value, as the text may hold secrets.
package yamljson

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxSize is the most bytes that a text may have, before and after its aliases are expanded.
	MaxSize = 1 << 20
	// maxMarks bounds the parser's memory, as each of a text's marks may begin a node.
	maxMarks = 100_000
	marks    = ",:-?[{"
	maxDepth = 200
)

// Object converts a mapping to JSON with sorted keys. A text without a value gives nil.
func Object(text string) (json.RawMessage, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("the text has %d bytes; the limit is %d", len(text), MaxSize)
	}
	if countMarks(text) > maxMarks {
		return nil, fmt.Errorf("the text has too many entries; the limit is %d of the characters %q", maxMarks, marks)
	}
	root, err := parse(strings.TrimPrefix(text, "\ufeff"))
	if err != nil || root == nil || root.ShortTag() == "!!null" && root.Kind == yaml.ScalarNode {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, errorAt(root, `expected a mapping, such as "key: value"`)
	}
	if _, err := (sizes{}).of(root); err != nil {
		return nil, err
	}
	object, err := convert(root, scope{})
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(object)
	if len(data) > MaxSize {
		return nil, fmt.Errorf("as JSON, the text has %d bytes; the limit is %d", len(data), MaxSize)
	}
	return data, err
}

func countMarks(text string) (count int) {
	for _, mark := range marks {
		count += strings.Count(text, string(mark))
	}
	return count
}

func errorAt(node *yaml.Node, problem string) error {
	if node.Line == 0 {
		return errors.New(problem)
	}
	return fmt.Errorf("line %d: %s", node.Line, problem)
}

// sizes holds the expanded size of each anchored node, so that nothing is expanded to measure it.
type sizes map[*yaml.Node]int

func (s sizes) of(node *yaml.Node) (int, error) {
	if node.Kind == yaml.AliasNode {
		// An anchor comes before its aliases, so it is unmeasured only while it encloses this one.
		size, measured := s[node.Alias]
		if !measured {
			return 0, errorAt(node, "an alias refers to a value that contains it")
		}
		return size, nil
	}
	size := len(node.Value) + len(`"",`)
	for _, child := range node.Content {
		childSize, err := s.of(child)
		if err != nil {
			return 0, err
		}
		size += childSize
		if size > MaxSize {
			return 0, errorAt(child,
				fmt.Sprintf("with its aliases expanded, the text passes the limit of %d bytes", MaxSize))
		}
	}
	if node.Anchor != "" {
		s[node] = size
	}
	return size, nil
}
