package yamljson

import (
	"encoding/json"
	"fmt"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxSearched bounds the texts in which a syntax error's line is searched for.
const maxSearched = 64 << 10

const noBreakSpace = "\u00a0"

// parse returns the first document's tree, with aliases unexpanded, or nil if there is none.
func parse(text string) (*yaml.Node, error) {
	// YAML lacks some of JSON: surrogate pairs, "\/", long keys, and tabs in certain places.
	if strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var value any
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		return jsonNode(value), nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, syntaxError(text, err)
	}
	if len(document.Content) == 0 {
		return nil, nil
	}
	return document.Content[0], nil
}

func jsonNode(value any) *yaml.Node {
	switch value := value.(type) {
	case map[string]any:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for key, item := range value {
			node.Content = append(node.Content, jsonNode(key), jsonNode(item))
		}
		return node
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			node.Content = append(node.Content, jsonNode(item))
		}
		return node
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
	}
}

// syntaxError names the line at fault. The parser often names none, or the start of the enclosing
// block, so this looks for the first line by which the text already fails in the same way.
func syntaxError(text string, err error) error {
	line, problem := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if _, scanErr := fmt.Sscanf(problem, "line %d:", &line); scanErr == nil {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	if strings.HasPrefix(problem, "unknown anchor") {
		problem = `an alias has no anchor; quote a value that begins with "*"`
	}
	if len(text) <= maxSearched {
		lines := strings.SplitAfter(text, "\n")
		line = 1 + sort.Search(len(lines)-1, func(last int) bool {
			prefixErr := yaml.Unmarshal([]byte(strings.Join(lines[:last+1], "")), &yaml.Node{})
			return prefixErr != nil && prefixErr.Error() == err.Error()
		})
		problem += hint(lines[line-1])
	}
	return fmt.Errorf("line %d: %s", line, problem)
}

// hint names what pasting left in a line, which an editor may not show.
func hint(line string) string {
	content := strings.TrimLeft(line, " ")
	switch {
	case strings.HasPrefix(content, "\t"):
		return "; indent with spaces, not tabs"
	case strings.HasPrefix(content, "```"):
		return "; remove the Markdown fence"
	case strings.Contains(content, noBreakSpace):
		return "; replace the no-break space with a plain one"
	}
	return ""
}
