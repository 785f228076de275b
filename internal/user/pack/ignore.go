package pack

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Ray reads ignore files almost as Git does, and where it differs, this follows Ray:
//
//   - "build/" matches what is in build, and not build itself. So a later "!build/keep" works, and an
//     empty build is packed.
//   - Each file decides alone. A "!" never brings back what another file excludes.
//   - A folder is tested against its own file too, under the name ".".

// rule is one line of an ignore file.
type rule struct {
	text    string
	paths   *regexp.Regexp
	negated bool
}

// ruleSet is one ignore file. Its patterns are relative to base, which is "" or ends in a slash.
type ruleSet struct {
	source, base string
	rules        []rule
}

func parseRules(source, base string, lines []string) (ruleSet, error) {
	set := ruleSet{source: source, base: base}
	for _, line := range lines {
		line = strings.TrimSpace(line)
		pattern, negated := strings.CutPrefix(line, "!")
		if pattern == "" || pattern == "/" || line[0] == '#' {
			continue
		}
		paths, err := regexp.Compile(pathExpression(strings.TrimPrefix(pattern, `\`), negated))
		if err != nil {
			return set, fmt.Errorf("%s: %q is not a valid pattern", source, line)
		}
		set.rules = append(set.rules, rule{line, paths, negated})
	}
	return set, nil
}

// excludes returns the line that excludes a path, or nothing.
func (s ruleSet) excludes(path string) string {
	relative, inside := strings.CutPrefix(path, s.base)
	if !inside || relative == "" {
		relative = "."
	}
	for _, rule := range slices.Backward(s.rules) {
		if rule.paths.MatchString(relative) {
			if rule.negated {
				return ""
			}
			return rule.text
		}
	}
	return ""
}

// pathExpression turns a pattern into a regular expression for whole paths.
func pathExpression(pattern string, negated bool) string {
	pattern, contents := strings.CutSuffix(pattern, "/")
	anchored := strings.Contains(pattern, "/")
	pattern = strings.TrimPrefix(pattern, "/")
	if pattern == "**" && !contents {
		return "."
	}
	pattern, anyDepth := strings.CutPrefix(pattern, "**/")
	if pattern == "**" || strings.HasPrefix(pattern, "**/") {
		return "^$" // Ray makes nothing of two such parts at the start.
	}
	if !contents {
		pattern, contents = strings.CutSuffix(pattern, "/**")
	}

	parts := strings.Split(pattern, "/")
	end := "(/|$)"
	if contents {
		end = "/"
	} else if negated || parts[len(parts)-1] == "*" {
		end = "$"
	}
	for i, part := range parts {
		switch {
		case part == "**":
			parts[i] = "(/.+)?"
		case i > 0:
			parts[i] = "/" + nameExpression(part)
		default:
			parts[i] = nameExpression(part)
		}
	}
	if anyDepth || !anchored {
		return "(^|/)" + strings.Join(parts, "") + end
	}
	return "^" + strings.Join(parts, "") + end
}

// globToken splits a name's pattern into escapes, classes and single characters.
var globToken = regexp.MustCompile(`(?s)\\.?|\[(?:!\][^\]]*|![^\]]+|\][^\]]*|[^!\]][^\]]*)\]|.`)

func nameExpression(glob string) string {
	return globToken.ReplaceAllStringFunc(glob, func(token string) string {
		switch {
		case token == "*":
			return "[^/]*"
		case token == "?":
			return "[^/]"
		case token[0] == '\\':
			return regexp.QuoteMeta(token[1:])
		case token[0] != '[' || len(token) == 1:
			return regexp.QuoteMeta(token)
		}
		// Quoting leaves dashes alone, so ranges still work.
		if members, negated := strings.CutPrefix(token[1:len(token)-1], "!"); negated {
			return "[^" + regexp.QuoteMeta(members) + "]"
		}
		return "[" + regexp.QuoteMeta(token[1:len(token)-1]) + "]"
	})
}
