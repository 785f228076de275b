package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/remora-ray/remora/internal/model/yamljson"
)

// A setting is a value in the defaults file. Its scalars are the text that was typed, so 1.10 stays 1.10.
// No error quotes one, as it may be a secret.
type setting struct{ node *yaml.Node }

// UnmarshalYAML is not called for a null, which leaves the node nil.
func (s *setting) UnmarshalYAML(node *yaml.Node) error {
	s.node = node
	return nil
}

func parseSettings(text []byte) (map[string]setting, error) {
	object, err := yamljson.Object(string(text)) // For its limits, and the lines in its errors.
	if err != nil {
		return nil, err
	}
	var first, second setting
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&first); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := decoder.Decode(&second); second.node != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("it has more than one document")
	}
	if object == nil {
		return map[string]setting{}, nil
	}
	return first.mapping()
}

func (s setting) is(kind yaml.Kind) bool { return s.node != nil && s.node.Kind == kind }

func (s setting) mapping() (entries map[string]setting, err error) {
	if !s.is(yaml.MappingNode) {
		return nil, errors.New(`must be a mapping, such as "key: value"`)
	}
	if wrong, ok := errors.AsType[*yaml.TypeError](s.node.Decode(&entries)); ok {
		return nil, errors.New(wrong.Errors[0]) // A key is there twice.
	}
	return entries, nil
}

// items takes a lone value for a list of one.
func (s setting) items() (items []setting) {
	if !s.is(yaml.SequenceNode) {
		return []setting{s}
	}
	for _, node := range s.node.Content {
		var item setting
		_ = node.Decode(&item) // It only follows an alias.
		items = append(items, item)
	}
	return items
}

func (s setting) text() (string, error) {
	switch {
	case s.node == nil:
		return "", errors.New("has no value")
	case !s.is(yaml.ScalarNode):
		return "", errors.New("must be a single value; quote one that has a colon or brackets")
	}
	return s.node.Value, nil
}

func (s setting) texts() (texts []string, err error) {
	for _, item := range s.items() {
		text, err := item.text()
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func (s setting) pairs() (map[string]string, error) {
	entries, err := s.mapping()
	values := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if values[key], err = entries[key].text(); err != nil {
			return nil, fmt.Errorf("%s %w", key, err)
		}
	}
	return values, err
}

// forms say what pflag's own types take, in place of Go's errors.
var forms = map[string]string{
	"bool": "true or false", "duration": "a time such as 90m or 2h", "float64": "a number",
	"int32": "a whole number", "int64": "a whole number",
}

// fillIn gives a flag the setting, unless it has been given. Pairs get the keys that they lack.
func (s setting) fillIn(flag *pflag.Flag) error {
	if given, ok := flag.Value.(pairs); ok {
		values, err := s.pairs()
		if err == nil {
			maps.Copy(values, *given.values)
			*given.values, flag.Changed = values, true
		}
		return err
	}
	text, err := s.text()
	if err != nil || flag.Changed {
		return err
	}
	var yes bool
	if flag.Value.Type() == "bool" && s.node.Decode(&yes) == nil {
		text = strconv.FormatBool(yes)
	}
	flag.Changed = true
	if err = flag.Value.Set(text); err != nil && forms[flag.Value.Type()] != "" {
		return errors.New("must be " + forms[flag.Value.Type()])
	}
	return err
}
