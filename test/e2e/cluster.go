//go:build e2e

// Package e2e tests Remora as its chart installs it, on the real Kubernetes and real Ray of
// hack/cluster. The tests share one operator and a small machine, so none runs in parallel.
// Those named TestCore* are part of `make test`.
package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora-ray/remora/test/harness"
)

// The images that Env.Provide loads.
const (
	RedisImage   = "local/redis:1"
	TraefikImage = "local/traefik:1"
)

// devCluster is the cluster that all tests share.
type devCluster struct {
	tools, kubeconfig, netns string
	startedHere              bool
	lock                     *os.File
	config                   *rest.Config
	admin                    client.Client
	clientset                kubernetes.Interface
}

var dev devCluster

// start uses the running cluster or starts one, and installs what the checkout builds.
func (d *devCluster) start(ctx context.Context) error {
	log.SetLogger(logr.Discard())
	if err := d.acquireLock(ctx); err != nil {
		return err
	}
	if _, err := hackCluster(ctx, "running"); err != nil {
		if err := runVerbose(ctx, "hack/cluster", "up", "--owner", strconv.Itoa(os.Getpid())); err != nil {
			return err
		}
		d.startedHere = true
	}
	if err := d.locate(ctx); err != nil {
		return err
	}
	if err := d.connect(); err != nil {
		return err
	}
	if err := provideRay(ctx); err != nil {
		return err
	}
	return runVerbose(ctx, "hack/deploy")
}

func (d *devCluster) locate(ctx context.Context) (err error) {
	if d.tools, err = harness.Install(ctx, "kubernetes"); err != nil {
		return err
	}
	d.netns, err = hackCluster(ctx, "netns")
	return err
}

// acquireLock waits for any other run on this port, from any checkout. We would replace its operator, and
// it may stop the cluster as it ends. The lock is beside the cluster's folder, which goes with the cluster.
func (d *devCluster) acquireLock(ctx context.Context) (err error) {
	if d.kubeconfig, err = hackCluster(ctx, "kubeconfig"); err != nil {
		return err
	}
	lock := filepath.Dir(d.kubeconfig) + ".e2e.lock"
	if err := os.MkdirAll(filepath.Dir(lock), 0o755); err != nil {
		return err
	}
	if d.lock, err = os.Create(lock); err != nil {
		return err
	}
	if syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, "==> Waiting for another run of the tests on this cluster")
	return syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX)
}

func (d *devCluster) connect() (err error) {
	if d.config, err = clientcmd.BuildConfigFromFlags("", d.kubeconfig); err != nil {
		return err
	}
	d.config.QPS = -1
	if d.admin, err = harness.NewClient(d.config); err != nil {
		return err
	}
	d.clientset, err = kubernetes.NewForConfig(d.config)
	return err
}

func (d *devCluster) stop(ctx context.Context) error {
	if !d.startedHere {
		return nil
	}
	return runVerbose(ctx, "hack/cluster", "down")
}

// AdminConfig returns an administrator's access to the API server.
func AdminConfig() *rest.Config {
	return rest.CopyConfig(dev.config)
}

func hackCluster(ctx context.Context, args ...string) (string, error) {
	out, err := harness.Run(ctx, harness.Path("hack/cluster"), args...)
	return strings.TrimSpace(out), err
}

// runVerbose runs one of the project's scripts and shows its progress.
func runVerbose(ctx context.Context, script string, args ...string) error {
	cmd := exec.CommandContext(ctx, harness.Path(script), args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", script, err)
	}
	return nil
}
