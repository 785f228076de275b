package plugin

import (
	"errors"
	"regexp"
	"strings"
)

// pairs is a flag of the form key=value,key=value. Unlike pflag's, it leaves each value as it was typed.
type pairs struct{ values *map[string]string }

func (pairs) Type() string { return "pairs" }

func (pairs) String() string { return "" }

func (p pairs) Set(text string) error {
	if *p.values == nil {
		*p.values = map[string]string{}
	}
	for _, pair := range splitPairs(text) {
		if len(pair) > 1 && pair[0] == '"' && pair[len(pair)-1] == '"' { // As in CSV, which pflag reads.
			pair = strings.ReplaceAll(pair[1:len(pair)-1], `""`, `"`)
		}
		key, value, found := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return errors.New("must be written as key=value")
		}
		(*p.values)[key] = value
	}
	return nil
}

var nextPair = regexp.MustCompile(`, *"?[\w./-]+=`)

// splitPairs cuts at each comma that is followed by a key, unless the pair or its value is still in quotes.
func splitPairs(text string) (split []string) {
	start := 0
	for _, match := range nextPair.FindAllStringIndex(text, -1) {
		pair := text[start:match[0]]
		if _, value, _ := strings.Cut(pair, "="); !inQuotes(pair) && !inQuotes(value) {
			split, start = append(split, pair), match[0]+1
		}
	}
	return append(split, text[start:])
}

func inQuotes(text string) bool {
	opened := strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'")
	return opened && !strings.HasSuffix(text[1:], text[:1])
}
