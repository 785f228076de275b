package build

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/remora-ray/remora/internal/model/yamljson"
)

// decoderMessages replace those of the decoder, which are about Go's types.
var decoderMessages = []struct {
	theirs *regexp.Regexp
	ours   string
}{
	{regexp.MustCompile(`yaml: unmarshal errors:\s*`), ""},
	{regexp.MustCompile(`field (\S+) not found in type .*`), `there is no option "$1"`},
	{regexp.MustCompile(`cannot unmarshal .* into int32`), "expected a whole number, without quotes"},
	{regexp.MustCompile(`cannot unmarshal .* into bool`), "expected true or false, without quotes"},
	{regexp.MustCompile(`cannot unmarshal .* into string`), "expected a single value"},
	{regexp.MustCompile(`cannot unmarshal .* into \[\].*`), "expected a list"},
	{regexp.MustCompile(`cannot unmarshal .*`), `expected a mapping, such as "key: value"`},
}

// ParseClusterFile reads a YAML file of options.
func ParseClusterFile(text []byte) (options ClusterOptions, err error) {
	document, err := yamljson.Object(string(text)) // For its limits, and the lines in its errors.
	if err != nil {
		return options, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&options); err != nil && !errors.Is(err, io.EOF) {
		message := err.Error()
		for _, words := range decoderMessages {
			message = words.theirs.ReplaceAllString(message, words.ours)
		}
		return options, errors.New(message)
	}
	var second any
	if err := decoder.Decode(&second); second != nil || err != nil && !errors.Is(err, io.EOF) {
		return options, errors.New("it has more than one document")
	}
	return options, checkCounts(document)
}

// checkCounts refuses a fraction, which the YAML decoder cuts off without a word.
func checkCounts(document json.RawMessage) error {
	var counts struct {
		User   int32 `json:"run-as-user"`
		Groups []struct {
			Replicas int32 `json:"replicas"`
			Fewest   int32 `json:"min-replicas"`
			Most     int32 `json:"max-replicas"`
			Hosts    int32 `json:"num-of-hosts"`
		} `json:"worker-groups"`
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(document, &counts)); ok {
		return fmt.Errorf("%s must be a whole number", wrong.Field)
	}
	return nil
}
