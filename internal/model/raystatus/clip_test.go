package raystatus

import "testing"

func TestLastLinesThatAreCutSaySo(t *testing.T) {
	if got := ClipStart("one é two", 8); got != "... two" {
		t.Errorf("got %q", got)
	}
}
