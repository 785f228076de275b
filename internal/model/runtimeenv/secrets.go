package runtimeenv

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// An EnvSecret is an entry of AnnotationEnvSecrets. Without Variable and Key, it stands for all the Secret's keys.
type EnvSecret struct{ Variable, Secret, Key string }

// String returns the entry as the annotation has it.
func (e EnvSecret) String() string {
	if e.Variable == "" {
		return e.Secret
	}
	return e.Variable + "=" + e.Secret + "/" + e.Key
}

// ParseEnvSecrets reads AnnotationEnvSecrets. Its errors do not quote it, as it may be a value given by mistake.
func ParseEnvSecrets(annotation string) ([]EnvSecret, error) {
	if annotation == "" {
		return nil, nil
	}
	var entries []EnvSecret
	for text := range strings.SplitSeq(annotation, ",") {
		entry, err := parseEnvSecret(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func parseEnvSecret(text string) (EnvSecret, error) {
	const form = "must be SECRET or VARIABLE=SECRET/KEY"
	entry := EnvSecret{Secret: text}
	if variable, source, named := strings.Cut(text, "="); named {
		entry.Variable = variable
		entry.Secret, entry.Key, _ = strings.Cut(source, "/")
		if len(validation.IsEnvVarName(variable)) > 0 {
			return EnvSecret{}, fmt.Errorf("%s, with a valid name for the variable", form)
		}
		if len(validation.IsConfigMapKey(entry.Key)) > 0 {
			return EnvSecret{}, fmt.Errorf("%s, with a valid key", form)
		}
	}
	if len(validation.IsDNS1123Subdomain(entry.Secret)) > 0 {
		return EnvSecret{}, fmt.Errorf("%s, with a valid name for the Secret", form)
	}
	return entry, nil
}

// addVariables sets the variables that the entry takes from its Secret's data.
func (e EnvSecret) addVariables(variables map[string]string, data map[string][]byte) error {
	if e.Variable == "" {
		for key := range data {
			if err := (EnvSecret{key, e.Secret, key}).addVariables(variables, data); err != nil {
				return err
			}
		}
		return nil
	}
	value, found := data[e.Key]
	switch {
	case !found:
		return missingKey(e.Secret, e.Key)
	case !utf8.Valid(value) || bytes.ContainsRune(value, 0):
		return &SecretError{e.Secret, "has no text under the key " + e.Key + ", so that cannot be a variable"}
	case reference.Match(value) && forInstaller(e.Variable):
		return &SecretError{e.Secret, "has $NAME or ${NAME} under the key " + e.Key +
			", which Ray cannot pass to an installer; in a URL, write %24 for the $"}
	}
	variables[e.Variable] = Escape(string(value))
	return nil
}

// A SecretError says what is wrong with a Secret's content, without quoting a value.
type SecretError struct{ Secret, Problem string }

func (e *SecretError) Error() string { return "the Secret " + e.Secret + " " + e.Problem }

func missingKey(secret, key string) error { return &SecretError{secret, "has no key " + key} }
