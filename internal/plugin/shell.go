package plugin

import (
	"regexp"
	"strings"
)

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellLine returns the line from which a POSIX shell makes exactly these words.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !bareWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
