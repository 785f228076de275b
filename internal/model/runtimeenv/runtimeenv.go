// Package runtimeenv completes a job's runtime environment from the Secrets that its RayJob's annotations name.
package runtimeenv

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

const envVars = "env_vars"

// fields are a JSON object's, as they were written.
type fields map[string]json.RawMessage

// Complete lays the runtime environment of AnnotationRuntimeEnvSecret over base, and adds the variables of
// AnnotationEnvSecrets. As in a pod, a variable that the runtime environment sets beats one from a Secret, and one
// that is named beats one from a whole Secret. No error quotes a value, and one from read is wrapped.
func Complete(
	base json.RawMessage, annotations map[string]string, read func(secret string) (map[string][]byte, error),
) (json.RawMessage, error) {
	entries, err := ParseEnvSecrets(annotations[rayv1.AnnotationEnvSecrets])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rayv1.AnnotationEnvSecrets, err)
	}
	rest := annotations[rayv1.AnnotationRuntimeEnvSecret]
	if rest == "" && len(entries) == 0 {
		return base, nil
	}
	secrets := map[string]map[string][]byte{}
	for _, entry := range append([]EnvSecret{{Secret: rest}}, entries...) {
		if _, done := secrets[entry.Secret]; done || entry.Secret == "" {
			continue
		}
		if secrets[entry.Secret], err = read(entry.Secret); err != nil {
			return nil, fmt.Errorf("reading the Secret %s: %w", entry.Secret, err)
		}
	}

	env, variables := fields{}, fields{}
	if err := addSecretVariables(variables, entries, secrets); err != nil {
		return nil, err
	}
	if len(base) > 0 && !overlay(env, variables, base) {
		return nil, errors.New("the runtime environment and its env_vars must be objects")
	}
	if rest != "" {
		text, found := secrets[rest][rayv1.RuntimeEnvSecretKey]
		if !found {
			return nil, missingKey(rest, rayv1.RuntimeEnvSecretKey)
		}
		if !overlay(env, variables, text) {
			return nil, &SecretError{rest, "has no runtime environment under the key " + rayv1.RuntimeEnvSecretKey}
		}
	}
	if len(variables) > 0 {
		env[envVars], _ = json.Marshal(variables) // They have been parsed, so this cannot fail.
	}
	return json.Marshal(env)
}

func addSecretVariables(variables fields, entries []EnvSecret, secrets map[string]map[string][]byte) error {
	whole, named := map[string]string{}, map[string]string{}
	for _, entry := range entries {
		into := named
		if entry.Variable == "" {
			into = whole
		}
		if err := entry.addVariables(into, secrets[entry.Secret]); err != nil {
			return err
		}
	}
	maps.Copy(whole, named)
	for name, value := range whole {
		variables[name], _ = json.Marshal(value)
	}
	return nil
}

// overlay adds a runtime environment's fields and variables, and reports whether the text is one.
func overlay(env, variables fields, text []byte) bool {
	var over, overVariables fields
	if json.Unmarshal(text, &over) != nil ||
		over[envVars] != nil && json.Unmarshal(over[envVars], &overVariables) != nil {
		return false
	}
	maps.Copy(env, over)
	maps.Copy(variables, overVariables)
	return true
}
