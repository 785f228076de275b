package redact

import (
	"regexp"
	"strings"
)

var (
	// credential is stricter than secretName, since its values are masked all through a job's log.
	credential = regexp.MustCompile(`(?i)(` + credentialName + `|^token|^sig|signature|(api|access)[_-]?keys|` +
		`[_-](key|pwd)|(^|[_-])(pat|pass|auth))$|secret|passw|passphrase`)
	// notCredential says where one is, or is a switch, or is a token of a language model.
	notCredential = regexp.MustCompile(`(?i)(name|file|path|dir|class)$|^-*((no|enable|disable)[_-]|use[_-]auth$)|` +
		`(^|[_-])(bos|eos|pad|unk|sep|cls|mask|stop)[_-]token$`)
	// An anyKey with a plainWord is more often a column, as in --sort-key timestamp.
	anyKey, secretKey = regexp.MustCompile(`(?i)[_-]key$`), regexp.MustCompile(`(?i)` + credentialName + `$|secret`)
	plainWord         = regexp.MustCompile(`^[a-z_]+$`)

	// valueName ends where the value begins in --NAME VALUE, NAME=VALUE, "NAME": "VALUE" and Bearer VALUE.
	valueName    = regexp.MustCompile(`(--[\w-]+)(?:[ \t]|\\\n)+|([\w-]+)(?:=|["']: *)|\b([Bb]earer) +`)
	commandValue = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)'|([^\s"';&|]+))`)
	// A password may hold a slash. But what follows a port, or a path's @, is none, and nor is a short user name.
	urlPassword = regexp.MustCompile(`://(?:[^\s/:@]*:(?:([^\s/]+)|(\d*[^\s\d/@][^\s@]*))|([^\s/:@]{20,}))@`)
)

func isCredential(name string) bool {
	return credential.MatchString(name) && !notCredential.MatchString(name)
}

// isDistinct reports whether a credential's value is unlikely to stand in a log for any other reason.
func isDistinct(name, value string) bool {
	return !anyKey.MatchString(name) || secretKey.MatchString(name) || !plainWord.MatchString(value)
}

// InCommand returns the values in a command line that are credentials by their names or their looks.
func InCommand(command string) []string {
	_, found := maskNamed(command)
	found = append(found, knownToken.FindAllString(command, -1)...)
	for _, match := range urlPassword.FindAllStringSubmatch(command, -1) {
		found = append(found, match[1]+match[2]+match[3])
	}
	return found
}

// Command masks the credentials in a command line, also those that are too short to be Secrets.
func Command(command string) string {
	masked, _ := maskNamed(command)
	return Output(masked, nil)
}

// maskNamed masks the values that are credentials by their names, and returns those that are distinct.
// Any other value may hold more names, as in --env HF_TOKEN=x.
func maskNamed(command string) (_ string, found []string) {
	var masked strings.Builder
	done := 0
	for _, at := range valueName.FindAllStringSubmatchIndex(command, -1) {
		start, end := firstGroup(at)
		name, rest := command[start:end], command[at[1]:]
		isSwitch := command[at[1]-1] != '=' && strings.HasPrefix(rest, "-")
		if at[0] < done || isSwitch || !isCredential(name) && !strings.EqualFold(name, "bearer") {
			continue
		}
		start, end = firstGroup(commandValue.FindStringSubmatchIndex(rest))
		value := rest[start:end]
		if value == "" || value[0] == '$' {
			continue
		}
		masked.WriteString(command[done:at[1]+start] + Mask)
		if done = at[1] + end; isDistinct(name, value) {
			found = append(found, value)
		}
	}
	return masked.String() + command[done:], found
}

// firstGroup returns the bounds of the first group that has matched, or zeros.
func firstGroup(match []int) (start, end int) {
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return match[i], match[i+1]
		}
	}
	return 0, 0
}
