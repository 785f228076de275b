package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// maxSecrets bounds the work of masking one text.
const maxSecrets = 1000

var (
	// Ray's own logs quote a runtime environment as JSON, as Python, or as JSON within a string.
	variablesStart = regexp.MustCompile(`env_vars(\\*)["']? *[:=] *\{`)
	// entrypointLine begins a driver's log.
	entrypointLine = regexp.MustCompile(`Running entrypoint for job .*`)
)

// Secrets are values to mask wherever they appear, longest first.
type Secrets []string

// With returns the secrets and some more. It leaves out a value that is too plain to be told from other text.
// Of too many it keeps the new ones, and then the longest.
func (s Secrets) With(values ...string) Secrets {
	var all Secrets
	known := map[string]bool{}
	for _, value := range slices.Concat(values, s) {
		for line := range strings.Lines(value) { // A log is masked line by line.
			line = strings.TrimSpace(line)
			distinct := len(line) >= minWord || len(line) >= minSecret && !simpleValue.MatchString(line)
			if distinct && !known[line] && len(all) < maxSecrets {
				all, known[line] = append(all, line), true
			}
		}
	}
	slices.SortFunc(all, longestFirst)
	return all
}

// Log masks the secrets, the variables of any runtime environment, and the credentials in the entrypoint that
// Ray quotes. It leaves every other byte as it is.
func (s Secrets) Log(text []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(text, []byte(secret)) {
			text = bytes.ReplaceAll(text, []byte(secret), []byte(Mask))
		}
	}
	if bytes.Contains(text, []byte("Running entrypoint")) {
		text = entrypointLine.ReplaceAllFunc(text, func(line []byte) []byte { return []byte(Command(string(line))) })
	}
	if bytes.Contains(text, []byte("env_vars")) {
		text = maskVariables(text)
	}
	return text
}

// Message masks what both Log and Output do.
func (s Secrets) Message(text string) string { return Output(string(s.Log([]byte(text))), nil) }

func maskVariables(text []byte) (masked []byte) {
	for {
		at := variablesStart.FindSubmatchIndex(text)
		if at == nil {
			return append(masked, text...)
		}
		masked, text = append(masked, text[:at[1]]...), text[at[1]:]
		if size := mapSize(text, at[3]-at[2]); size > 0 {
			masked, text = append(masked, Mask...), text[size:]
		}
	}
}

// mapSize returns how much of a text comes before the brace that closes a map, or else before the line's end.
// Each of the map's own quotes has so many backslashes before it: 0, or 1 within a string, or 3 within two.
func mapSize(text []byte, escapes int) int {
	quote, backslashes := byte(0), 0
	for i, c := range text {
		isQuote := (c == '"' || c == '\'') && backslashes%(2*escapes+2) == escapes
		switch {
		case c == '\n' || c == '\r' || c == '}' && quote == 0:
			return i
		case isQuote && quote == 0:
			quote = c
		case isQuote && quote == c:
			quote = 0
		}
		if backslashes++; c != '\\' {
			backslashes = 0
		}
	}
	return len(text)
}
