package raystatus

import (
	"strings"
)

const ellipsis = "..."

// Clip shortens text to at most limit bytes, for a field that the API server bounds.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// ClipStart is Clip for a text whose end matters most, such as a log.
func ClipStart(text string, limit int) string {
	if len(text) > limit {
		text = ellipsis + text[len(text)-limit+len(ellipsis):]
	}
	return strings.ToValidUTF8(text, "")
}
