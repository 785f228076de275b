package raystatus

import (
	"strings"
)

// Clip shortens text to at most limit bytes, for a field that the API server bounds.
func Clip(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
