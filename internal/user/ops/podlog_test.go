package ops

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Two lines share a time, and one of standard error is out of order.
const timestamped = `2027-01-01T00:00:01Z one
2027-01-01T00:00:03Z two words
2027-01-01T00:00:03Z 
2027-01-01T00:00:02Z three
2027-01-01T00:00:04Z four
`

// resume copies each stream in chunks of a size.
func resume(t *testing.T, size int, streams ...string) string {
	t.Helper()
	var position logPosition
	var out strings.Builder
	for _, stream := range streams {
		to := &resumeWriter{position: &position, to: &out, onGap: func() { out.WriteString("[gap]") }}
		for chunk := range slices.Chunk([]byte(stream), size) {
			if _, err := to.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
	}
	return out.String()
}

func TestAStreamThatDropsAtAnyByteIsResumedThere(t *testing.T) {
	for cut := range len(timestamped) + 1 {
		for _, size := range []int{1, 7, len(timestamped)} {
			got := resume(t, size, timestamped[:cut], timestamped[:cut/2], timestamped)
			if got != "one\ntwo words\n\nthree\nfour\n" {
				t.Fatalf("cut at %d, in chunks of %d: %q", cut, size, got)
			}
		}
	}
}

func TestAStreamIsResumedAfterARotationAndAGapIsReported(t *testing.T) {
	lines := slices.Collect(strings.Lines(timestamped))
	before := lines[0] + lines[1]
	for first, want := range map[int]string{1: "one\ntwo words\n\nthree\nfour\n", 4: "one\ntwo words\n[gap]four\n"} {
		if got := resume(t, 100, before, strings.Join(lines[first:], "")); got != want {
			t.Errorf("from line %d: got %q, want %q", first, got, want)
		}
	}
}

func TestTheKubeletsOwnErrorIsNoPartOfALog(t *testing.T) {
	var out strings.Builder
	to := &resumeWriter{position: &logPosition{}, to: &out}
	_, err := io.WriteString(to, timestamped+"failed to create a watcher")
	if err == nil || !strings.Contains(err.Error(), "a watcher") || !strings.HasSuffix(out.String(), "four\n") {
		t.Errorf("got %q and %v", out.String(), err)
	}
}

func TestNoOutputIsAGapOnlyWhereOurSubmitterMustHavePrinted(t *testing.T) {
	ours := []corev1.Volume{{Name: "remora-release"}}
	for name, c := range map[string]struct {
		volumes []corev1.Volume
		age     time.Duration
		whole   bool
	}{
		"our new submitter": {ours, 5 * time.Second, true},
		"our old submitter": {ours, time.Hour, false},
		"a silent program":  {nil, time.Hour, true},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: c.volumes, Containers: []corev1.Container{{Name: "main"}}}}
		running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(time.Now().Add(-c.age))}
		state := corev1.ContainerState{Running: running}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: state}}
		if got := isStartOfLog("", pod, corev1.PodLogOptions{Container: "main"}); got != c.whole {
			t.Errorf("%s: its output counts as whole: %v", name, got)
		}
	}
}
