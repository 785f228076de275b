// Package shellscan reads a command as far as is needed to tell what a shell's first reading would change.
package shellscan

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// An operator hidden from the first shell, as a word of its own: \&\& or '&&'.
	hiddenOperator = regexp.MustCompile(
		`^(?:\\&\\&|\\\|\\\||\\\||\\;|[12]?\\>(?:\\>|\\&[12])?|'(?:&&|\|\|)'|"(?:&&|\|\|)")$`)
	// Commands that take an operator as an ordinary argument.
	takesOperators = []string{"find", "expr", "test", "[", "tr", "cut", "awk", "grep", "echo", "printf", "tmux"}
)

// Text is a command as a shell's first reading sees it.
type Text struct {
	// Expanded has the parts in which variables are expanded.
	Expanded string
	// HasOperators says that there is an operator that is neither quoted nor escaped.
	HasOperators bool
	// words are as typed, with their quotes.
	words []string
}

// Scan reads a command. It accepts any text, also one with an open quote.
func Scan(command string) Text {
	var text Text
	var word, expanded strings.Builder
	var quote rune
	escaped := false
	for _, c := range strings.TrimSpace(command) + " " {
		switch {
		case escaped:
			escaped = false
			expanded.WriteByte(' ')
		case c == '\\' && quote != '\'':
			escaped = true
		case c == quote:
			quote = 0
			expanded.WriteByte(' ')
		case quote == '\'':
		case quote == '"':
			expanded.WriteRune(c)
		case c == '\'' || c == '"':
			quote = c
			expanded.WriteByte(' ')
		case c == ' ' || c == '\t':
			text.words = append(text.words, word.String())
			word.Reset()
			expanded.WriteByte(' ')
			continue
		default:
			text.HasOperators = text.HasOperators || strings.ContainsRune("&|;<>\n", c)
			expanded.WriteRune(c)
		}
		word.WriteRune(c)
	}
	text.Expanded = expanded.String()
	return text
}

// HiddenOperator returns an escaped operator that joins two commands. Beside a plain operator, after
// a flag or as the last word, it is more likely an argument.
func (text Text) HiddenOperator() string {
	if text.HasOperators {
		return ""
	}
	for i := 1; i < len(text.words)-1; i++ {
		word, previous := text.words[i], text.words[i-1]
		if !hiddenOperator.MatchString(word) {
			continue
		}
		asArgument := strings.HasPrefix(previous, "-") || slices.Contains(takesOperators, text.words[0])
		if word == `\&\&` || !asArgument {
			return word
		}
	}
	return ""
}
