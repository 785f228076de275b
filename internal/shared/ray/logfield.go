package ray

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"
)

// logPiece is about how much of a log is decoded at a time.
const logPiece = 32 << 10

// copyLogField copies the string in {"logs": "..."} to out. encoding/json would hold all of it in
// memory, so the string is cut between characters and decoded piece by piece.
func copyLogField(out io.Writer, body io.Reader) error {
	in := bufio.NewReader(body)
	if err := expect(in, `{"logs":"`); err != nil {
		return err
	}
	for more := true; more; {
		var piece []byte
		var err error
		if piece, more, err = nextPiece(in); err != nil {
			return networkError(err)
		}
		var text string
		if json.Unmarshal(piece, &text) != nil {
			return notRay()
		}
		if _, err := io.WriteString(out, text); err != nil {
			return networkError(err)
		}
	}
	return discard(in)
}

// expect consumes the given bytes, and any space between them.
func expect(in *bufio.Reader, want string) error {
	for want != "" {
		b, err := in.ReadByte()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return networkError(err)
		case b == want[0]:
			want = want[1:]
		case b != ' ' && b != '\n':
			return notRay()
		}
	}
	return nil
}

// nextPiece reads on in a JSON string and returns the part read as a JSON string of its own.
func nextPiece(in *bufio.Reader) (piece []byte, more bool, err error) {
	piece = append(make([]byte, 0, logPiece+16), '"')
	for {
		next, err := in.Peek(1)
		if err != nil {
			return nil, false, err
		}
		if next[0] == '"' {
			return append(piece, '"'), false, nil
		}
		if len(piece) >= logPiece && (utf8.RuneStart(next[0]) || len(piece) >= 2*logPiece) {
			return append(piece, '"'), true, nil
		}
		if next[0] == '\\' {
			if next, err = in.Peek(escapeLength(in)); err != nil {
				return nil, false, err
			}
		}
		piece = append(piece, next...)
		_, _ = in.Discard(len(next))
	}
}

// escapeLength measures the escape that comes next. A surrogate pair counts as one.
func escapeLength(in *bufio.Reader) int {
	const unit = len(`\u0000`)
	next, _ := in.Peek(2 * unit)
	switch {
	case len(next) < unit || next[1] != 'u':
		return len(`\n`)
	case len(next) == 2*unit && isSurrogate(next, '8', 'b') && isSurrogate(next[unit:], 'c', 'f'):
		return 2 * unit
	default:
		return unit
	}
}

// isSurrogate reports whether escape is \uDx.. with x between the given hex digits.
func isSurrogate(escape []byte, from, to byte) bool {
	const lower = 0x20
	x := escape[3] | lower
	return escape[0] == '\\' && escape[1] == 'u' && escape[2]|lower == 'd' && from <= x && x <= to
}
