package raylog

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestInterleavedReplaysPrintALogExactlyOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		log := make([]byte, random.IntN(60))
		for i := range log {
			log[i] = "ab\n"[random.IntN(3)]
		}
		var got strings.Builder
		out := NewOutput(&got)
		replays, sent := []io.Writer{out.Replay(), out.Replay(), out.Replay()}, make([]int, 3)
		for sent[0] < len(log) {
			i := random.IntN(3)
			end := min(len(log), sent[i]+random.IntN(9))
			_, _ = replays[i].Write(log[sent[i]:end])
			sent[i] = end
		}
		if got.String() != string(log) {
			t.Fatalf("got %q, want %q", &got, log)
		}
	}
}

func TestALineEndThatRayReadAsTwoCostsNoText(t *testing.T) {
	var got strings.Builder
	out := NewOutput(&got)
	_, _ = io.WriteString(out.Replay(), "a\n\nb\n\n")
	_, _ = io.WriteString(out.Replay(), "a\nb\nc")
	out.Printf("end")
	if want := "a\n\nb\n\nc\nend\n"; got.String() != want {
		t.Errorf("got %q, want %q", &got, want)
	}
}
