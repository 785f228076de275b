package submitter

import (
	"os/exec"
	"strings"
	"testing"
)

func TestWordsForTheShellAreLeftAlone(t *testing.T) {
	for _, words := range [][]string{
		{"python", "/path/job.py", "--lr=0.1", "größe"},
		{`cd /tmp && python -c "print('hi')"`},
		{"python job.py", "--fast"},
		{
			"cd", "/tmp", "&&", "A=1", "python", "a.py", "2>&1", "|", "tee", "log", "||", "true", ";", "ls", ">out",
			">>", "out",
		},
		{"cd", "/tmp;", "ls", "~/*.csv", "$HOME/a", "${OUT:-out}/${B}", "$(date +%s)"},
		{"python", "-c", `"import ray; print(\"a\")"`, "'a b'", `--name="a b"`},
		{"python", "job.py", "--lr 0.1", "--name 'a b'"},
	} {
		if got, want := joinWords(words), strings.Join(words, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

var dataWords = []string{
	"", "hello world", "import ray; print('a')", "print(1)", `{"a":"b"}`, `{"a": 1}`, "it's", `"a" and "b"`, "a\nb",
	`C:\dir`,
	"numpy>=1.0", ">=1", "a|b", "http://host/?a=1&b=2", "#1", "echo $HOME `id`", "--name=a b", "${", "- a list", "'",
	`"\"`,
}

func TestOtherWordsReachTheProgramUnchanged(t *testing.T) {
	for _, word := range dataWords {
		if forShell(word) {
			t.Errorf("%q is taken for shell syntax", word)
		}
	}
	line := joinWords(append([]string{`printf '%s\0'`}, dataWords...))
	got, err := exec.CommandContext(t.Context(), "sh", "-c", line).Output()
	if string(got) != strings.Join(dataWords, "\x00")+"\x00" {
		t.Errorf("%s printed %q, %v", line, got, err)
	}
}

func FuzzAQuotedWordIsOneUnchangedArgument(f *testing.F) {
	for _, word := range dataWords {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if forShell(word) {
			return
		}
		if got := unquote(t, strings.TrimPrefix(joinWords([]string{"run", word}), "run ")); got != word {
			t.Errorf("%q became %q", word, got)
		}
	})
}

// unquote reads one word as a shell would, and allows nothing outside quotes but an escaped quote.
func unquote(t *testing.T, text string) (word string) {
	t.Helper()
	for text != "" {
		if rest, ok := strings.CutPrefix(text, `\'`); ok {
			word, text = word+"'", rest
			continue
		}
		part, rest, closed := strings.Cut(text[1:], "'")
		if text[0] != '\'' || !closed {
			t.Fatalf("%q is not quoted", text)
		}
		word, text = word+part, rest
	}
	return word
}
