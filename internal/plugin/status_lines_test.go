package plugin

import "testing"

func TestStatusSaysThatItShowsOnlyTheLastLines(t *testing.T) {
	for text, want := range map[string]string{
		"1\n2\n":                 "1\n2",
		"1\n2\n3\n4\n5\n6\n7\n8": "(the last 6 of 8 lines)\n3\n4\n5\n6\n7\n8",
	} {
		if got := lastLines(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
