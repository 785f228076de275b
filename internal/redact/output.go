package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|pwd|credential|(^|_)(key|auth|apikey)($|_)`)
	// A credential as programs print it: in a header, or as NAME=VALUE.
	printedSecret = regexp.MustCompile(`(?i)(\bbearer +|(?:_token|secret|password|passwd|api_?key|\btoken)=['"]?)[^\s'",;&)]{6,}`)
)

// Output masks the secrets that can be recognised in a program's output: the values of those of its
// variables whose names suggest one, and credentials in URLs, headers and assignments. Unlike
// Objects, it leaves the text readable.
func Output(text string, variables map[string][]string) string {
	var secrets []string
	for name, values := range variables {
		if !secretName.MatchString(name) {
			continue
		}
		for _, value := range values {
			// MAX_TOKENS=4096 and TOKENIZERS_PARALLELISM=false are settings.
			if len(value) >= minWord || len(value) >= minSecret && !simpleValue.MatchString(value) {
				secrets = append(secrets, value)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return URLs(printedSecret.ReplaceAllString(text, "${1}"+Mask))
}
