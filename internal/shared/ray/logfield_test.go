package ray

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
)

func FuzzALogIsDecodedAsEncodingJSONWouldWhereverItIsCut(f *testing.F) {
	for _, escaped := range []string{
		``, `plain`, `a\nb\\\"`, `\ud83d\udc1f\uD83D\uDC1F`, `\ud83d\ud83d\udc1f\udc1f`, `\u00e9é🐟`, `\\u0041`,
	} {
		for beforeCut := range uint8(14) {
			f.Add(escaped, beforeCut)
		}
	}
	f.Fuzz(func(t *testing.T, escaped string, beforeCut uint8) {
		quoted := `"` + strings.Repeat("x", logPiece-int(beforeCut)) + escaped + `"`
		var got strings.Builder
		err := copyLogField(&got, strings.NewReader(`{"logs": `+quoted+`}`))
		var want string
		if json.Unmarshal([]byte(quoted), &want) == nil && (err != nil || got.String() != want) {
			t.Errorf("got %q and %v, want %q", strings.TrimLeft(got.String(), "x"), err, strings.TrimLeft(want, "x"))
		}
	})
}

func TestALogThatIsCutShortOrMalformedIsAnError(t *testing.T) {
	for _, body := range []string{``, `<html>`, `{"logs": null}`, `{"logs": "abc`, `{"logs": "abc\`, `{"logs": "\q"}`} {
		if copyLogField(io.Discard, strings.NewReader(body)) == nil {
			t.Errorf("%q was accepted", body)
		}
	}
}
