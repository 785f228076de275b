package runtimeenv

import (
	"regexp"
	"strings"
)

// In a value of env_vars, Ray replaces $NAME and ${NAME} if the process has that variable. In a second pass
// it removes each ${NAME} that is left. It has no escape, but a reference to nothing parts the $ from the name.
const nothing = "${REMORA_NOTHING}"

var reference = regexp.MustCompile(`\$(\w|\{[^}]+\})`)

// Escape returns what env_vars must hold for a process to get this very value.
func Escape(value string) string {
	if !reference.MatchString(value) {
		return value
	}
	return strings.ReplaceAll(value, "$", "$"+nothing)
}

// Unescape undoes Escape.
func Unescape(text string) string { return strings.ReplaceAll(text, nothing, "") }

// forInstaller reports whether a variable is for pip or uv, to which Ray passes env_vars as they are written.
func forInstaller(variable string) bool {
	return strings.HasPrefix(variable, "PIP_") || strings.HasPrefix(variable, "UV_")
}
