package integration

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
)

// restartAPIServer kills the API server, and waits until another with the same arguments is ready.
// envtest's own restart would make new certificates.
func (p *controlPlane) restartAPIServer(ctx context.Context) error {
	script := filepath.Join(p.scratch, "kube-apiserver")
	text, err := os.ReadFile(script + ".pid")
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err != nil {
		return err
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		return err
	}
	if err := p.await(ctx, p.portIsFree); err != nil {
		return err
	}
	kill(p.restarted)

	args := strings.Split(strings.TrimSuffix(string(commandLine), "\x00"), "\x00")[1:]
	p.restarted = exec.CommandContext(context.WithoutCancel(ctx), script, args...)
	if err := p.restarted.Start(); err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfig(AdminConfig())
	if err != nil {
		return err
	}
	return p.await(ctx, func(ctx context.Context) (bool, error) {
		return server.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
	})
}

func (p *controlPlane) portIsFree(ctx context.Context) (bool, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", p.servers.ControlPlane.APIServer.HostPort())
	return err == nil && listener.Close() == nil, nil
}

func (p *controlPlane) await(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, p.servers.ControlPlaneStartTimeout, true, done)
}
