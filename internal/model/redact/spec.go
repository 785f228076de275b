package redact

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

var (
	// plainSetting is a number, a switch or a short word.
	plainSetting = regexp.MustCompile(`^([-+]?[0-9.]{0,10}([eE][-+]?\d{1,3})?|[a-zA-Z]{0,7})$`)
	bareFlag     = regexp.MustCompile(`^--[\w-]+$`)

	// freeForm are the maps of a spec whose keys users choose.
	freeForm = []string{"rayStartParams", "annotations", "headServiceAnnotations", "volumeAttributes", "options"}
)

// Spec masks a decoded spec in place, and returns the credentials that it held. Unlike Objects, it keeps
// what tells two runs apart: commands without their credentials, and variables that are plain settings.
func Spec(spec map[string]any) Secrets {
	m := &specMasker{}
	m.fields(spec, "", false)
	slices.SortFunc(m.found, longestFirst)
	secrets := Secrets{}.With(m.found...)
	texts(spec, "", func(_, text string) string { return secrets.Message(text) })
	return secrets
}

type specMasker struct{ found []string }

// fields masks the object under the key parent. In a free one, a key may name a credential.
func (m *specMasker) fields(object map[string]any, parent string, free bool) {
	name, _ := object["name"].(string)
	for key, value := range object {
		_, isMap := value.(map[string]any)
		switch text, isText := value.(string); {
		case parent == "env_vars":
			object[key] = m.variable(key, value)
		case key == "env_vars" && !isMap && value != nil: // Ray refuses it, but it is stored all the same.
			object[key] = Mask
		case key == "value" && (parent == "env" || parent == "httpHeaders"):
			object[key] = m.variable(name, value)
		case isText && (key == "runtimeEnvYAML" || key == "serveConfigV2"):
			object[key] = m.document(text)
		case isText && parent == "redisPassword" || free && isCredential(key):
			object[key] = m.credential(key, value)
		default:
			jobMetadata := parent == "" && key == "metadata"
			object[key] = m.value(value, key, free || jobMetadata || slices.Contains(freeForm, key))
		}
	}
}

func (m *specMasker) value(value any, key string, free bool) any {
	switch value := value.(type) {
	case string:
		m.found = append(m.found, InCommand(value)...)
		return Command(value)
	case map[string]any:
		m.fields(value, key, free)
	case []any:
		flag := ""
		for i, item := range value {
			text, isText := item.(string)
			if isText && bareFlag.MatchString(flag) && isCredential(flag) && strings.IndexAny(text, "-$") != 0 {
				value[i] = m.credential(flag, text)
			} else {
				value[i] = m.value(item, key, free)
			}
			flag = text
		}
	}
	return value
}

// credential masks whatever stands under a credential's name, except a switch.
func (m *specMasker) credential(name string, value any) any {
	switch value := value.(type) {
	case nil, bool:
		return value
	case string:
		if m.found = append(m.found, InCommand(value)...); isDistinct(name, value) {
			m.found = append(m.found, value)
		}
	case float64:
		m.found = append(m.found, strconv.FormatFloat(value, 'f', -1, 64))
	case []any:
		for _, item := range value {
			m.credential(name, item)
		}
	case map[string]any:
		m.fields(value, name, true)
	}
	return Mask
}

// variable keeps only a plain setting, as any other value may be a secret whatever its name.
func (m *specMasker) variable(name string, value any) any {
	if isCredential(name) {
		return m.credential(name, value)
	}
	switch value := value.(type) {
	case nil, bool, float64:
		return value
	case string:
		if plainSetting.MatchString(value) {
			return value
		}
		m.found = append(m.found, InCommand(value)...)
	}
	return Mask
}

// document masks YAML within the spec. Its comments go, as they may hold anything.
func (m *specMasker) document(text string) string {
	var object map[string]any
	if yaml.Unmarshal([]byte(text), &object) != nil {
		m.found = append(m.found, InCommand(text)...)
		return Mask
	}
	m.fields(object, "document", true)
	masked, err := yaml.Marshal(object)
	if err != nil || len(object) == 0 {
		return ""
	}
	return string(masked)
}
