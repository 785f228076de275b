// Package redact makes Kubernetes objects fit to leave the cluster. A secret cannot be told by its
// looks, so every field in which users write free text is masked, and not only suspicious values.
package redact

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remora-ray/remora/internal/model/history"
)

// Mask stands for what was removed.
const Mask = "***"

// A shorter word would mask ordinary ones wherever it is repeated. One under a sensitive name may be shorter.
const minWord, minSecret = 8, 4

var (
	// freeText are the fields whose every string is masked.
	freeText = []string{
		"entrypoint", "runtimeEnvYAML", "serveConfigV2", "logTail", "command", "args", "httpHeaders",
		"redisPassword", "redisUsername", "volumeAttributes", "options", "headServiceAnnotations",
	}
	// prose are the fields in which Ray or Kubernetes may quote those.
	prose = []string{"message", "cause", "warnings", "reason"}

	sensitiveName = regexp.MustCompile(`(?i)token|secret|passw|pwd|credential|auth|key|user|cert`)
	// A setting of Ray's is kept if its value is a number, a switch or a single short word.
	raySetting    = regexp.MustCompile(`^(RAY_|KUBERAY_)`)
	simpleValue   = regexp.MustCompile(`^([0-9.]{0,15}|[a-zA-Z]{0,7})$`)
	ownAnnotation = regexp.MustCompile(`^(remora\.)?ray\.io/`)

	word = regexp.MustCompile(`[^\s"',=;{}\[\]]+`)
	// A job's cause quotes its exception, whose text is the program's own output.
	exceptionText  = regexp.MustCompile(`^((?:AppFailed: )?[\w.()]+: ).*( \(exit code -?\d+\))`)
	urlCredentials = regexp.MustCompile(`(://)\S+@`) // A password may hold a slash.
	urlQuery       = regexp.MustCompile(`(://[^\s?'"]+\?)[^\s'"]+`)
)

// Objects masks decoded objects in place. It returns a function that masks the same values in other text.
func Objects(objects []map[string]any) (scrub func(string) string) {
	r := &redactor{removed: map[string]bool{}}
	names := map[string]bool{}
	for _, object := range objects {
		r.fields(object, "")
		texts(object, "", func(key, text string) string {
			if !slices.Contains(prose, key) {
				names[text] = true
			}
			return text
		})
	}
	// A word that still stands in the open, such as a cluster's name in a command, is no secret.
	maps.DeleteFunc(r.removed, func(text string, _ bool) bool { return names[text] })
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(r.removed), longestFirst) {
		pairs = append(pairs, text, Mask)
	}
	replacer := strings.NewReplacer(pairs...)
	scrub = func(text string) string { return URLs(replacer.Replace(text)) }

	for _, object := range objects {
		texts(object, "", func(key, text string) string {
			if !slices.Contains(prose, key) {
				return URLs(text)
			}
			// What follows a message's first line is a program's own output.
			first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
			if rest != "" {
				first += " " + Mask
			}
			return scrub(exceptionText.ReplaceAllString(first, "${1}"+Mask+"${2}"))
		})
	}
	return scrub
}

// longestFirst keeps a secret that is part of another from leaving the rest of that one in the open.
func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }

// URLs masks the credentials and the query of each URL in a text.
func URLs(text string) string {
	return urlQuery.ReplaceAllString(urlCredentials.ReplaceAllString(text, "${1}"+Mask+"@"), "${1}"+Mask)
}

// texts replaces each string below a value. The key is that of the nearest field.
func texts(value any, key string, replace func(key, text string) string) any {
	switch value := value.(type) {
	case string:
		return replace(key, value)
	case []any:
		for i, item := range value {
			value[i] = texts(item, key, replace)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = texts(item, key, replace)
		}
	}
	return value
}

type redactor struct{ removed map[string]bool }

func (r *redactor) mask(name string, value any) any {
	return texts(value, name, func(key, text string) string {
		for line := range strings.Lines(text) {
			shortest := minWord
			if sensitiveName.MatchString(name + " " + key + " " + line) {
				shortest = minSecret
			}
			for _, piece := range append(word.FindAllString(line, -1), strings.TrimSpace(line)) {
				if len(piece) >= shortest {
					r.removed[piece] = true
				}
			}
		}
		return Mask
	})
}

// fields masks the object that stands under the key parent.
func (r *redactor) fields(object map[string]any, parent string) {
	for key, value := range object {
		if name, hide := shouldMask(object, parent, key); hide {
			object[key] = r.mask(name, value)
			continue
		}
		children, isList := value.([]any)
		if !isList {
			children = []any{value}
		}
		for _, child := range children {
			if child, ok := child.(map[string]any); ok {
				r.fields(child, key)
			}
		}
	}
}

// shouldMask says whether to mask a field, and what the user called it.
func shouldMask(object map[string]any, parent, key string) (name string, hide bool) {
	text, _ := object[key].(string)
	switch {
	case parent == "env" && key == "value":
		name, _ = object["name"].(string)
		return name, !raySetting.MatchString(name) || sensitiveName.MatchString(name) || !simpleValue.MatchString(text)
	case parent == "rayStartParams":
		return key, sensitiveName.MatchString(key) || !simpleValue.MatchString(text)
	case parent == "annotations":
		return key, !ownAnnotation.MatchString(key) || key == history.AnnotationEventsKey
	case parent == "terminated" && key == "message": // The container wrote it.
		return key, true
	case (parent == "spec" || parent == "jobTemplate") && key == "metadata": // A job's, for Ray.
		return key, true
	}
	return key, slices.Contains(freeText, key)
}
