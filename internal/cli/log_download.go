package cli

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/ops"
)

// packLogs runs in a Ray container, with the head's --temp-dir as $0. tar exits with 1 if a log grew meanwhile.
const packLogs = `cd "${0:-${RAY_TMPDIR:-${TMPDIR:-/tmp}}/ray}/session_latest/logs" || exit; tar -cf - . || [ $? = 1 ]`

// download copies logs into a folder, outside which no name from a pod can lead.
type download struct {
	client  *ops.Client
	cluster *rayv1.RayCluster
	root    *os.Root
	head    func() (*ops.Head, error)
}

func (a *app) downloadLogs(ctx context.Context, c *ops.Client, ref ops.Ref, nodeType, folder string) error {
	cluster, err := c.ClusterOf(ctx, ref)
	if err != nil {
		return err
	}
	pods, err := c.Pods(ctx, cluster)
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return nodeType != "all" && pod.Labels[rayv1.LabelNodeType] != nodeType })
	if err == nil && len(pods) == 0 {
		err = fmt.Errorf("%s has no such pods", ref)
	}
	if err == nil {
		err = os.MkdirAll(folder, 0o750)
	}
	if err != nil {
		return err
	}
	d := &download{client: c, cluster: cluster, head: sync.OnceValues(func() (*ops.Head, error) { return c.Connect(ctx, ops.RefOf(cluster)) })}
	if d.root, err = os.OpenRoot(folder); err != nil {
		return err
	}
	defer d.root.Close()

	var outcome error
	for n := 0; n < len(pods) && ctx.Err() == nil; n++ {
		a.progress("Downloading the logs of " + pods[n].Name)
		if err := d.pod(ctx, &pods[n]); err != nil {
			a.warn("some logs of %s are missing: %v", pods[n].Name, err)
			outcome = exitError(1)
		}
	}
	a.progress("")
	fmt.Fprintln(a.out, folder)
	return cmp.Or(ctx.Err(), outcome)
}

func (d *download) pod(ctx context.Context, pod *corev1.Pod) error {
	output := func(file string, previous bool) error {
		return d.save(pod, file, func(to io.Writer) error {
			return d.client.CopyPodLog(ctx, pod, corev1.PodLogOptions{Previous: previous}, to)
		})
	}
	err := output("stdout.log", false)
	status := diagnose.RayStatus(pod)
	if status != nil && status.RestartCount > 0 {
		err = errors.Join(err, output("stdout.previous.log", true))
	}
	if status == nil || status.State.Running == nil {
		return errors.Join(err, errors.New("its files can be read only while Ray's container runs"))
	}
	if tarErr := d.throughTar(ctx, pod); tarErr != nil {
		if dashboardErr := d.throughDashboard(ctx, pod); dashboardErr != nil {
			return errors.Join(err, tarErr, dashboardErr)
		}
	}
	return err
}

func (d *download) save(pod *corev1.Pod, name string, write func(io.Writer) error) error {
	if name = filepath.FromSlash(name); !filepath.IsLocal(name) {
		return fmt.Errorf("the name %q leads out of the folder", name)
	}
	name = filepath.Join(pod.Name, name)
	if err := d.root.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return err
	}
	file, err := d.root.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func (d *download) throughTar(ctx context.Context, pod *corev1.Pod) error {
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		command := []string{"sh", "-c", packLogs, d.cluster.Spec.HeadGroupSpec.RayStartParams["temp-dir"]}
		to.CloseWithError(d.client.Exec(ctx, pod, "", command, remotecommand.StreamOptions{Stdout: to, Stderr: io.Discard}))
	}()
	for archive := tar.NewReader(from); ; {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && member.Typeflag == tar.TypeReg {
			err = d.save(pod, member.Name, func(file io.Writer) error {
				_, err := io.CopyN(file, archive, member.Size)
				return err
			})
		}
		if err != nil {
			return fmt.Errorf("with tar: %w", err)
		}
	}
}

// throughDashboard is slower, but needs neither tar in the image nor the right to run it.
func (d *download) throughDashboard(ctx context.Context, pod *corev1.Pod) error {
	head, err := d.head()
	if err != nil {
		return fmt.Errorf("through the dashboard: %w", err)
	}
	defer head.Close()
	dashboard := head.Ray()
	files, err := dashboard.NodeLogs(ctx, pod.Status.PodIP)
	for _, name := range files {
		err = cmp.Or(d.save(pod, name, func(file io.Writer) error { return dashboard.NodeLog(ctx, pod.Status.PodIP, name, file) }), err)
	}
	if err != nil {
		return fmt.Errorf("through the dashboard: %w", err)
	}
	return nil
}
