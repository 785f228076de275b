package plan

import (
	"testing"
)

func TestTheCauseHasTheWholeException(t *testing.T) {
	const frames = "Error:\nTraceback:\n  File \"a.py\", line 1\n    load()\n    ^^^^^^\n"
	for text, want := range map[string]string{
		frames + "ValueError: empty":                                  "ValueError: empty",
		frames + "RuntimeError: CUDA error\nSet a flag to debug.":     "RuntimeError: CUDA error Set a flag to debug.",
		frames + "KeyError: 1\n\nThen:\n" + frames + "OSError: again": "OSError: again",
		"It is slow.\nLook at __init__.":                              "Look at __init__.",
	} {
		if got := exceptionIn(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
