package ops

import (
	"cmp"
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/remora-ray/remora/internal/model/raypod"
)

// Exec runs a command in a container, which is Ray's if none is named.
func (c *Client) Exec(
	ctx context.Context, pod *corev1.Pod, container string, command []string, streams remotecommand.StreamOptions,
) error {
	url := c.podRequest(pod.Namespace, pod.Name, "exec").VersionedParams(&corev1.PodExecOptions{
		Container: cmp.Or(container, raypod.MainContainer(pod).Name),
		Command:   command,
		Stdin:     streams.Stdin != nil,
		Stdout:    true,
		Stderr:    streams.Stderr != nil,
		TTY:       streams.Tty,
	}, runtime.NewParameterCodec(c.Kube.Scheme())).URL()
	webSocket, err := remotecommand.NewWebSocketExecutor(c.Config(), http.MethodGet, url.String())
	if err != nil {
		return err
	}
	fallback, err := remotecommand.NewSPDYExecutor(c.Config(), http.MethodPost, url)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(webSocket, fallback, shouldFallBackToSPDY)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}
