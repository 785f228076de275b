package yamljson

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// booleans are YAML 1.1's. The parser follows 1.2 and knows only true and false.
var booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// scope is where in the tree a node stands.
type scope struct {
	depth int
	// verbatim holds under env_vars.
	verbatim bool
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func convert(node *yaml.Node, in scope) (any, error) {
	if in.depth++; in.depth > maxDepth {
		return nil, errorAt(node, fmt.Sprintf("values are nested more than %d deep", maxDepth))
	}
	switch node = resolveAlias(node); node.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		return object, fill(object, node, in)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = convert(item, in); err != nil {
				return nil, err
			}
		}
		return list, nil
	default:
		return scalar(node, in)
	}
}

// fill adds a mapping's entries. Of two with one key the later wins, be it merged or not.
func fill(object map[string]any, mapping *yaml.Node, in scope) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Tag == "!!merge" && key.Value == "<<" {
			if err := merge(object, value, in); err != nil {
				return err
			}
			continue
		}
		name, err := keyName(resolveAlias(key), in)
		if err != nil {
			return err
		}
		inner := in
		inner.verbatim = in.verbatim || name == "env_vars" && resolveAlias(value).Kind != yaml.ScalarNode
		if object[name], err = convert(value, inner); err != nil {
			return err
		}
	}
	return nil
}

func merge(object map[string]any, value *yaml.Node, in scope) error {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	// In a list of mappings to merge, the earlier wins.
	for _, source := range slices.Backward(sources) {
		mapping := resolveAlias(source)
		if mapping.Kind != yaml.MappingNode {
			return errorAt(source, `"<<" takes a mapping or a list of mappings`)
		}
		if err := fill(object, mapping, in); err != nil {
			return err
		}
	}
	return nil
}

func keyName(key *yaml.Node, in scope) (string, error) {
	if key.Kind != yaml.ScalarNode {
		return "", errorAt(key, `a key must be a single value; quote a value that begins with "{{"`)
	}
	if key.Style == 0 && strings.HasPrefix(key.Value, noBreakSpace) {
		// Valid YAML, but the key would silently land at the wrong level.
		return "", errorAt(key, "the line is indented with no-break spaces; replace them with plain ones")
	}
	value, err := scalar(key, in)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case nil:
		return "", errorAt(key, "a key is empty or null")
	case float64:
		return strconv.FormatFloat(value, 'g', -1, 32), nil
	default:
		return fmt.Sprint(value), nil
	}
}

func scalar(node *yaml.Node, in scope) (any, error) {
	if in.verbatim && node.Tag != "!!binary" {
		return node.Value, nil
	}
	if value, ok := booleans[node.Value]; ok && (node.Style == 0 || node.Tag == "!!bool") {
		return value, nil
	}
	var value any
	if node.Decode(&value) != nil {
		return nil, errorAt(node, "a value does not fit its tag")
	}
	switch value := value.(type) {
	case time.Time:
		return node.Value, nil
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			return nil, errorAt(node, "JSON has no infinity or NaN; quote the value if it is text")
		}
	}
	return value, nil
}
