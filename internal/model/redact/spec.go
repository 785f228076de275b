package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// maxSecrets bounds the work of masking one text.
const maxSecrets = 1000

var (
	// credential is stricter than secretName, since its values are masked all through a job's log.
	credential = regexp.MustCompile(`(?i)(` + credentialName + `|^token|[_-](key|pat|pass|pwd|auth))$|secret|passw`)
	// plainSetting is a number, a switch or a short word.
	plainSetting = regexp.MustCompile(`^([-+]?[0-9.]{0,10}(e-?\d+)?|[a-zA-Z]{0,7})$`)
	// namedValue is NAME=VALUE or --NAME VALUE.
	namedValue  = regexp.MustCompile(`(?:(--[\w-]+) +|([\w-]+)=)(?:"([^"]*)"|'([^']*)'|([^\s"';&|-][^\s"';&|]*))`)
	urlPassword = regexp.MustCompile(`://(?:[^\s/:@]*:)?(\S+)@`)

	// Ray's own logs quote a runtime environment as JSON, as Python, or as JSON within a string.
	variablesInLog = regexp.MustCompile(
		`(env_vars["']?\s*[:=]\s*\{)(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[^}\n])*(\}?)|(env_vars\\+["']: *\{).*`)

	// freeForm are the maps of a spec whose keys users choose.
	freeForm = []string{
		"rayStartParams", "annotations", "headServiceAnnotations", "metadata", "volumeAttributes", "options",
	}
)

// Secrets are values to mask wherever they appear, longest first.
type Secrets []string

// With returns the secrets and some more. It leaves out a value that is too plain to be told from other text.
func (s Secrets) With(values ...string) Secrets {
	all := slices.Clone(s)
	for _, value := range values {
		for line := range strings.Lines(value) { // A log is masked line by line.
			line = strings.TrimSpace(line)
			if len(line) >= minWord || len(line) >= minSecret && !simpleValue.MatchString(line) {
				all = slices.DeleteFunc(all, func(known string) bool { return known == line })
				all = append(all, line)
			}
		}
	}
	all = all[max(0, len(all)-maxSecrets):]
	slices.SortFunc(all, longestFirst)
	return all
}

// Log masks the secrets, and the variables of any runtime environment. It leaves every other byte as it is.
func (s Secrets) Log(text []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(text, []byte(secret)) {
			text = bytes.ReplaceAll(text, []byte(secret), []byte(Mask))
		}
	}
	if bytes.Contains(text, []byte("env_vars")) {
		text = variablesInLog.ReplaceAll(text, []byte("${1}${3}"+Mask+"${2}"))
	}
	return text
}

// Message masks what both Log and Output do.
func (s Secrets) Message(text string) string { return Output(string(s.Log([]byte(text))), nil) }

// InCommand returns the values in a command line that are credentials by their names or their looks.
func InCommand(command string) []string {
	found := knownToken.FindAllString(command, -1)
	for _, match := range urlPassword.FindAllStringSubmatch(command, -1) {
		found = append(found, match[1])
	}
	for _, match := range namedValue.FindAllStringSubmatch(command, -1) {
		value := match[3] + match[4] + match[5]
		if credential.MatchString(match[1]+match[2]) && !strings.HasPrefix(value, "$") {
			found = append(found, value)
		}
	}
	return found
}

// Spec masks a decoded spec in place, and returns the credentials that it held. Unlike Objects, it keeps
// what tells two runs apart: commands without their credentials, and variables that are plain settings.
func Spec(spec map[string]any) Secrets {
	m := &specMasker{}
	m.fields(spec, "", false)
	secrets := Secrets{}.With(m.found...)
	texts(spec, "", func(_, text string) string {
		for _, secret := range secrets {
			text = strings.ReplaceAll(text, secret, Mask)
		}
		return Output(text, nil)
	})
	return secrets
}

type specMasker struct{ found []string }

// fields masks the object under the key parent. In a free one, a key may name a credential.
func (m *specMasker) fields(object map[string]any, parent string, free bool) {
	for key, value := range object {
		name, _ := object["name"].(string)
		switch text, isText := value.(string); {
		case parent == "env_vars":
			object[key] = m.variable(key, value)
		case key == "value" && (parent == "env" || parent == "httpHeaders"):
			object[key] = m.variable(name, value)
		case isText && (key == "runtimeEnvYAML" || key == "serveConfigV2"):
			object[key] = m.document(text)
		case isText && (parent == "redisPassword" || free && credential.MatchString(key)):
			m.found, object[key] = append(m.found, text), Mask
		default:
			m.value(value, key, free || parent == "" && key == "metadata" ||
				key != "metadata" && slices.Contains(freeForm, key))
		}
	}
}

func (m *specMasker) value(value any, key string, free bool) {
	switch value := value.(type) {
	case string:
		m.found = append(m.found, InCommand(value)...)
	case map[string]any:
		m.fields(value, key, free)
	case []any:
		for i, item := range value {
			m.value(item, key, free)
			flag, _ := value[max(0, i-1)].(string)
			if text, isText := item.(string); isText && i > 0 && strings.HasPrefix(flag, "--") &&
				!strings.Contains(flag, "=") && credential.MatchString(flag) && !strings.HasPrefix(text, "-") {
				m.found, value[i] = append(m.found, text), Mask
			}
		}
	}
}

// variable keeps only a plain setting, as any other value may be a secret whatever its name.
func (m *specMasker) variable(name string, value any) any {
	text, isText := value.(string)
	switch {
	case credential.MatchString(name):
		m.found = append(m.found, text)
	case !isText || plainSetting.MatchString(text):
		return value
	default:
		m.found = append(m.found, InCommand(text)...)
	}
	return Mask
}

// document masks YAML within the spec. Its comments go, as they may hold anything.
func (m *specMasker) document(text string) string {
	var object map[string]any
	if yaml.Unmarshal([]byte(text), &object) != nil {
		return Mask
	}
	m.fields(object, "document", true)
	masked, err := yaml.Marshal(object)
	if err != nil || len(object) == 0 {
		return ""
	}
	return string(masked)
}
