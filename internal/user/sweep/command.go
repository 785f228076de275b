package sweep

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// token is a shell variable, a name in braces, a mark that changes how the shell reads on, or one character.
	token = regexp.MustCompile(`(?s)^(?:\$\{\w+\}|\{(` + namePattern + `)\}|\$[('{]|<<|[\s;&|(]#|.)`)
	// plainValue means the same wherever in a line it stands.
	plainValue = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
)

// Fill puts each value in place of its {name} in a line for a POSIX shell, quoted so that it arrives as it is.
func Fill(line string, setting Setting) (string, error) {
	var filled strings.Builder
	var shell quoting
	used := map[string]bool{}
	for line != "" {
		match := token.FindStringSubmatch(line)
		text, name := match[0], match[1]
		value, isParameter := setting[name]
		if isParameter && !shell.escaped {
			quoted, err := shell.quote(value)
			if err != nil {
				return "", fmt.Errorf("the value %q of %s %w", value, name, err)
			}
			filled.WriteString(quoted)
			used[name] = true
		} else {
			text = shell.read(text)
			filled.WriteString(text)
		}
		line = line[len(text):]
	}
	for _, name := range setting.Names() {
		if !used[name] {
			return "", fmt.Errorf("the command never uses the parameter %s; write {%[1]s} where its value goes", name)
		}
	}
	return filled.String(), nil
}

// quoting is how a shell reads the next character of a line.
type quoting struct {
	// open is the quote that has yet to be closed.
	open    string
	escaped bool
	// lostAt is the first mark after which that is not known, such as a here-document's.
	lostAt string
}

// read moves past a token or its start, and returns that part.
func (q *quoting) read(text string) string {
	switch {
	case q.escaped:
		q.escaped = false
		return text[:1]
	case text == "$'" && q.open != "":
		return "$"
	case text == q.open:
		q.open = ""
	case q.open == "'":
	case text == `\`:
		q.escaped = true
	case q.open == "" && (text == "'" || text == `"`):
		q.open = text
	case q.lostAt != "":
	case text == "`", text == "$(", text == "${", text == "$'",
		q.open == "" && (text == "<<" || len(text) == 2 && text[1] == '#'):
		q.lostAt = strings.TrimSpace(text)
	}
	return text
}

func (q *quoting) quote(value string) (string, error) {
	inner := strings.ReplaceAll(value, "'", `'\''`)
	switch {
	case q.lostAt != "" && plainValue.MatchString(value):
		return value, nil
	case q.lostAt != "":
		return "", fmt.Errorf("cannot be quoted after the command's %q; move that part into a script", q.lostAt)
	case q.open == "'":
		return inner, nil
	}
	return q.open + "'" + inner + "'" + q.open, nil
}
