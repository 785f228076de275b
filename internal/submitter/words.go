package submitter

import (
	"slices"
	"strings"
	"unicode"
)

// joinWords makes the command line that Ray hands to a shell. A word stays one argument, whatever
// spaces or quotes it holds, unless it is evidently meant for that shell: KubeRay's submitter
// quotes nothing, and manifests rely on it. The first word may be a whole command line.
func joinWords(words []string) string {
	line := slices.Clone(words)
	for i, word := range words {
		if i > 0 && !forShell(word) {
			line[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(line, " ")
}

// forShell uses no regular expression, as that package would take the binary past its size limit.
func forShell(word string) bool {
	switch word {
	case "&&", "||", "|", ";", "&", "(", ")":
		return true
	}
	if name, value, ok := strings.Cut(word, "="); ok && isBare(name) && isQuoted(value) {
		return true
	}
	if flag, value, ok := strings.Cut(word, " "); ok && isFlag(flag) {
		notBare := func(word string) bool { return !isBare(word) }
		return isQuoted(value) || !slices.ContainsFunc(strings.Fields(value), notBare)
	}
	return isBare(strings.TrimSuffix(word, ";")) || isQuoted(word) || isRedirection(word) ||
		strings.HasPrefix(word, "$(") && strings.HasSuffix(word, ")")
}

// isBare matches text that a shell passes on or expands, but never takes for syntax.
func isBare(word string) bool {
	if before, rest, ok := strings.Cut(word, "${"); ok {
		name, after, closed := strings.Cut(rest, "}")
		return closed && name != "" && isBare(before+name+after)
	}
	return word != "" && !strings.ContainsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_@%+=:,./-~*?[]$", r)
	})
}

// isQuoted matches text that its author has already quoted for a shell.
func isQuoted(word string) bool {
	if len(word) < 2 || word[0] != '"' && word[0] != '\'' {
		return false
	}
	rest := word[1:]
	if word[0] == '"' {
		rest = strings.ReplaceAll(strings.ReplaceAll(rest, `\\`, ".."), `\"`, "..")
	}
	return strings.IndexByte(rest, word[0]) == len(rest)-1
}

func isFlag(word string) bool {
	return strings.HasPrefix(word, "-") && strings.Trim(word, "-") != "" && isBare(word) && !strings.Contains(word, "=")
}

// isRedirection matches >, 2>>, 2>&1, &>file, <file and the like.
func isRedirection(word string) bool {
	word = strings.TrimLeft(word, "012&")
	for _, operator := range []string{">>", ">&", ">", "<"} {
		if target, ok := strings.CutPrefix(word, operator); ok {
			return target == "" || target[0] != '=' && isBare(target)
		}
	}
	return false
}
