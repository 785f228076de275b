package shellscan

import (
	"strings"
	"testing"
)

func FuzzOnlyAQuotedOperatorIsTakenForAHiddenOne(f *testing.F) {
	for _, command := range []string{
		"", "a b", `it's "so"`, `$(HOME) $$ $A ${B} $`, "`id`\\", "a\nb\x00", `\&\& '&&' "`, "größe",
	} {
		f.Add("cd /tmp " + command + " ls")
	}
	f.Fuzz(func(t *testing.T, command string) {
		operator := Scan(command).HiddenOperator()
		if operator != "" && (!strings.Contains(command, operator) || !strings.ContainsAny(operator, `\'"`)) {
			t.Errorf("found %q in %q", operator, command)
		}
	})
}
