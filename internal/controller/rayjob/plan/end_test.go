package plan

import "testing"

func TestLastLinesThatAreCutSaySo(t *testing.T) {
	if got := clipStart("one é two", 8); got != "... two" {
		t.Errorf("got %q", got)
	}
}
