package redact

import (
	"regexp"
	"slices"
	"strings"
)

// credentialName matches the end of a name under which programs print a credential.
const credentialName = `(?:[_-]token|secret|passw(?:or)?d|credentials?|` +
	`(?:api|access|account|auth|private|secret)[_-]?key)`

// assignment matches up to the value in NAME=VALUE, NAME: VALUE and 'NAME': VALUE. A bare "token:" is
// more often a parser's complaint.
const assignment = `(?:` + credentialName + `['"]?(?: *=|:)|\btoken(?: *=|['"]:)) *`

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|pwd|credential|(^|_)(key|auth|apikey)($|_)`)
	// A credential as programs print it: in a header or an assignment.
	printedSecret = regexp.MustCompile(`(?i)(` + assignment + `b?')[^'\n]{6,}|(` + assignment + `b?")[^"\n]{6,}|` +
		`(\bbearer +|authorization['"]?: *['"]?(?:basic|token) +|` + assignment + `)[^\s'",;&)]{6,}`)
	// The tokens of Hugging Face, OpenAI and Anthropic, GitHub, GitLab, Slack, AWS and Google, and JWTs.
	knownToken = regexp.MustCompile(`\b(?:hf_[[:alnum:]]{30,}|` +
		`(?:sk-|gh[opsur]_|github_pat_|glpat-|xox[abprs]-)[\w-]{20,}|` +
		`A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)`)
)

// Output masks the secrets that can be recognised in a program's output: the values of those of its
// variables whose names suggest one, credentials in URLs, headers and assignments, and well-known
// tokens. Unlike Objects, it leaves the text readable.
func Output(text string, variables map[string][]string) string {
	var secrets []string
	for name, values := range variables {
		if !secretName.MatchString(name) {
			continue
		}
		for _, value := range values {
			// MAX_TOKENS=4096 and TOKENIZERS_PARALLELISM=false are settings.
			if len(value) >= minWord || len(value) >= minSecret && !simpleValue.MatchString(value) {
				secrets = append(secrets, value)
			}
		}
	}
	slices.SortFunc(secrets, longestFirst)
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return URLs(printedSecret.ReplaceAllString(knownToken.ReplaceAllString(text, Mask), "${1}${2}${3}"+Mask))
}
