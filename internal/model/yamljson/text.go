package yamljson

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText reads a file as people save it, and returns UTF-8 without a byte-order mark. Windows
// PowerShell's ">" writes UTF-16.
func ReadText(file io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if len(text) > MaxSize {
		return nil, fmt.Errorf("the text has more than the limit of %d bytes", MaxSize)
	}
	return text, err
}
