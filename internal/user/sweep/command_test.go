package sweep

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellMakesOneWordOfAnyValue(t *testing.T) {
	values := []string{
		"0.1", "", "a  b", `"`, "'", `'\''`, `\`, "$HOME", "$(echo x)", "`echo x`", "*", "~", "#", "; echo x", "\n",
		"{v}", "é日本",
	}
	for words, want := range map[string]string{
		`{v}`: "[%]", `--a={v} {v}`: "[--a=%][%]", `'a {v}'`: "[a %]", `"a {v}$E{v}" $E{v}z`: "[a %%][%z]",
		`"it's" \' {v}`: "[it's]['][%]", `'"\' "\"{v}"`: `["\]["%]`, `'a$' "b$'" {v}`: "[a$][b$'][%]",
		`${E}{v} "${v}" \{v} {w} {} '{"v":{v}}'`: `[%][][{v}][{w}][{}][{"v":%}]`, `'$(<< #' a#{v}`: "[$(<< #][a#%]",
	} {
		for _, value := range values {
			line, err := Fill(`E= v=; printf '[%s]' `+words, Setting{"v": value})
			if err != nil {
				t.Fatalf("%s: %v", words, err)
			}
			got, err := exec.CommandContext(t.Context(), "sh", "-c", line).Output()
			if want := strings.ReplaceAll(want, "%", value); err != nil || string(got) != want {
				t.Errorf("%s printed %q, not %q: %v", line, got, want, err)
			}
		}
	}
}

func TestOnlyPlainValuesGoWhereQuotesCannotBeFollowed(t *testing.T) {
	for _, line := range []string{
		`a "$(b {v})"`, "a `b {v}`", "cat <<E\n{v}\nE", `a ${B:-{v}}`, `a $'\'' {v}`, "a # it's\nb {v}",
	} {
		if got, err := Fill(line, Setting{"v": "1e-3"}); got != strings.ReplaceAll(line, "{v}", "1e-3") {
			t.Errorf("%q became %q: %v", line, got, err)
		}
		_, err := Fill(line, Setting{"v": "a b"})
		wantError(t, line, err, `the value "a b" of v cannot be quoted`)
	}
}

func TestAParameterThatIsNotUsedIsRefused(t *testing.T) {
	for _, line := range []string{"a {LR}", "a ${lr}", `a \{lr}`} {
		_, err := Fill(line, Setting{"lr": "1"})
		wantError(t, line, err, "never uses the parameter lr; write {lr}")
	}
}
