package ops

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const (
	// startSize is how much of a container's output is searched for its first lines.
	startSize = 16 << 10
	// maxFirstLineDelay is how soon after a container's start a line must be to count as its first.
	// It is too short for an unknown program to have filled a log file.
	maxFirstLineDelay = 2 * time.Second
	// firstLineTimeout is long enough for our submitters to have printed their first line.
	firstLineTimeout = time.Minute
	// logRemoved is how the kubelet says, under HTTP 200, that it has removed the container.
	logRemoved = "unable to retrieve container logs for "
)

var (
	// firstLines matches what our submitters, Ray's CLI and `ray start` print once, and early.
	firstLines = regexp.MustCompile(`INFO -- Waiting for the cluster|' submitted successfully|` +
		`has already been submitted|Job submission server address|Local node IP`)
	// submitterError is how one of our submitters begins if it cannot reach Ray.
	submitterError = regexp.MustCompile(`\A\S+ (ERROR|INFO) -- `)
)

// CopyPodLog writes the output of a pod's container, by default its main one. If the kubelet may have
// dropped its start, missing is told so first.
func (c *Client) CopyPodLog(
	ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions, to io.Writer, missing func(string),
) error {
	if options.Container == "" {
		options.Container = raypod.MainContainer(pod).Name
	}
	stream, err := c.core.Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()

	// Only now, so that no rotation comes between the two unnoticed.
	start, err := c.core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: options.Container, Previous: options.Previous, Timestamps: true, LimitBytes: new(int64(startSize)),
	}).DoRaw(ctx)
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(string(start), logRemoved):
		return fmt.Errorf("the node has removed the output of pod %s", pod.Name)
	case !isStartOfLog(string(start), pod, options):
		verb := "may be"
		if isOurSubmitter(pod, options.Container) {
			verb = "is"
		}
		missing(fmt.Sprintf("The start of the output of pod %s %s missing: "+
			"a node keeps only the end of a container's output, by default up to 10 MiB.", pod.Name, verb))
	}
	_, err = io.Copy(to, stream)
	return err
}

func isOurSubmitter(pod *corev1.Pod, container string) bool {
	return manifest.AwaitsRelease(&pod.Spec) && (!raypod.IsHead(pod) || container == manifest.SubmitterContainer)
}

// isStartOfLog reports whether a text with timestamps is the first that a container printed. The kubelet
// does not say whether it has rotated a log.
func isStartOfLog(text string, pod *corev1.Pod, options corev1.PodLogOptions) bool {
	status := raypod.ContainerStatus(pod, options.Container)
	if firstLines.MatchString(text) {
		return true
	}
	if status == nil {
		return text == ""
	}
	state := status.State
	if options.Previous {
		state = status.LastTerminationState
	}
	ours := isOurSubmitter(pod, options.Container)
	if text == "" {
		return !ours || !mustHavePrinted(state)
	}
	if ours && !submitterError.MatchString(text) {
		return false
	}
	var started time.Time
	if state.Running != nil {
		started = state.Running.StartedAt.Time
	} else if state.Terminated != nil {
		started = state.Terminated.StartedAt.Time
	}
	timestamp, _, _ := strings.Cut(text, " ")
	first, err := time.Parse(time.RFC3339Nano, timestamp)
	return err == nil && first.Sub(started) < maxFirstLineDelay
}

// mustHavePrinted reports whether one of our submitters is past its first line.
func mustHavePrinted(state corev1.ContainerState) bool {
	if exit := state.Terminated; exit != nil {
		return exit.ExitCode == 0 || exit.FinishedAt.Sub(exit.StartedAt.Time) > firstLineTimeout
	}
	return state.Running != nil && time.Since(state.Running.StartedAt.Time) > firstLineTimeout
}
