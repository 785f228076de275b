package rayspec

import (
	"encoding/json"
	"maps"
)

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // API types always encode.
	}
	return text
}

// jsonTree returns a value as the maps and lists of its JSON.
func jsonTree(value any) (tree any) {
	_ = json.Unmarshal(encode(value), &tree) // It was JSON a moment ago.
	return tree
}

// dropEmpty returns a JSON value without its nulls, empty texts, empty lists and empty objects.
func dropEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = dropEmpty(child)
		}
		maps.DeleteFunc(value, func(_ string, child any) bool { return child == nil })
		if len(value) == 0 {
			return nil
		}
	case []any:
		for i, child := range value {
			value[i] = dropEmpty(child)
		}
		if len(value) == 0 {
			return nil
		}
	case string:
		if value == "" {
			return nil
		}
	}
	return value
}
