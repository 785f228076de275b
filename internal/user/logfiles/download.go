// Package logfiles downloads the output and the log files of a cluster's pods into a folder.
package logfiles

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
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// packLogs runs in a Ray container, with the head's --temp-dir as $0. tar exits with 1 if a log grew meanwhile.
const packLogs = `cd "${0:-${RAY_TMPDIR:-${TMPDIR:-/tmp}}/ray}/session_latest/logs" || exit; tar -cf - . || [ $? = 1 ]`

// download copies logs into a folder, outside which no name from a pod can lead.
type download struct {
	client  *ops.Client
	cluster *rayv1.RayCluster
	root    *os.Root
	head    func() (*ops.Head, error)
	result  Result
}

// gapsFile lists the gaps for whoever is given the folder.
const gapsFile = "MISSING.txt"

func (d *download) missing(text string) { d.result.Gaps = append(d.result.Gaps, text) }

// AllNodes is the node type that selects the head, the workers and a job's submitters.
const AllNodes = "all"

// Options say what to download, and where to.
type Options struct {
	// NodeType is head, worker or AllNodes.
	NodeType string
	Folder   string
	// OnPod is called before each pod's logs are copied.
	OnPod func(name string)
}

// A Result says what the folder lacks.
type Result struct {
	Gaps []string
	// Failed says that some logs that still exist could not be copied.
	Failed bool
}

// Download copies each pod's output and Ray's log files into a folder for that pod. The result is nil
// only if the download could not begin.
func Download(ctx context.Context, c *ops.Client, ref view.Ref, options Options) (*Result, error) {
	d := &download{client: c}
	d.head = sync.OnceValues(func() (*ops.Head, error) { return c.Connect(ctx, view.RefOf(d.cluster)) })
	pods, err := d.findPods(ctx, ref, options.NodeType)
	if err == nil {
		err = os.MkdirAll(options.Folder, 0o750)
	}
	if err == nil {
		d.root, err = os.OpenRoot(options.Folder)
	}
	if err != nil {
		return nil, err
	}
	defer d.root.Close()

	for n := 0; n < len(pods) && ctx.Err() == nil; n++ {
		options.OnPod(pods[n].Name)
		if err := d.pod(ctx, pods[n]); err != nil {
			d.missing(fmt.Sprintf("some logs of %s are missing: %v", pods[n].Name, err))
			d.result.Failed = true
		}
	}
	if ctx.Err() != nil {
		d.missing("The download was interrupted.")
	}
	if gaps := d.result.Gaps; len(gaps) > 0 {
		err = d.root.WriteFile(gapsFile, []byte(strings.Join(gaps, "\n")+"\n"), 0o666)
	} else {
		err = d.root.RemoveAll(gapsFile) // An earlier download's.
	}
	return &d.result, cmp.Or(ctx.Err(), err)
}

// findPods returns the cluster's pods, and for a job also its submitters, which outlive the cluster.
func (d *download) findPods(ctx context.Context, ref view.Ref, nodeType string) (pods []*corev1.Pod, err error) {
	object, err := d.client.Get(ctx, ref)
	if job, isJob := object.(*rayv1.RayJob); isJob {
		for _, attempt := range job.Status.Attempts {
			if attempt.RayClusterName != job.Status.RayClusterName {
				d.missing(fmt.Sprintf("Ray's files of attempt %d went with its cluster.", attempt.Number))
			}
		}
		if nodeType == AllNodes {
			pods, err = d.client.Submitters(ctx, job)
		}
	}
	if err != nil {
		return nil, err
	}
	if d.cluster, err = d.client.ClusterOf(ctx, ref); err != nil && len(pods) > 0 {
		d.missing(fmt.Sprintf("Ray's files are missing: %v", err))
		return pods, nil
	} else if err != nil {
		return nil, err
	}
	nodes, err := d.client.Pods(ctx, d.cluster)
	pods = append(pods, slices.DeleteFunc(nodes, func(pod *corev1.Pod) bool {
		return nodeType != AllNodes && pod.Labels[rayv1.LabelNodeType] != nodeType
	})...)
	if err == nil && len(pods) == 0 {
		err = fmt.Errorf("%s has no such pods", ref)
	}
	return pods, err
}

func (d *download) pod(ctx context.Context, pod *corev1.Pod) error {
	output := func(file string, options corev1.PodLogOptions) error {
		return d.save(pod, file, func(to io.Writer) error {
			return d.client.CopyPodLog(ctx, pod, options, to, d.missing)
		})
	}
	err := output("stdout.log", corev1.PodLogOptions{})
	status := raypod.RayStatus(pod)
	if status != nil && status.RestartCount > 0 {
		err = errors.Join(err, output("stdout.previous.log", corev1.PodLogOptions{Previous: true}))
		d.missing(fmt.Sprintf("Pod %s has restarted. Only the output of the run before is left.", pod.Name))
	}
	if pod.Labels[rayv1.LabelNodeType] == "" { // A submitter has no files.
		return err
	}
	if raypod.ContainerStatus(pod, manifest.SubmitterContainer) != nil {
		err = errors.Join(err, output("submitter.log", corev1.PodLogOptions{Container: manifest.SubmitterContainer}))
	}
	if status == nil || status.State.Running == nil {
		return errors.Join(err, errors.New("its files can be read only while Ray's container runs"))
	}
	if tarErr := d.copyWithTar(ctx, pod); tarErr != nil {
		if dashboardErr := d.copyFromDashboard(ctx, pod); dashboardErr != nil {
			return errors.Join(err, tarErr, fmt.Errorf("through the dashboard: %w", dashboardErr))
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

func (d *download) copyWithTar(ctx context.Context, pod *corev1.Pod) error {
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		command := []string{"sh", "-c", packLogs, d.cluster.Spec.HeadGroupSpec.RayStartParams["temp-dir"]}
		streams := remotecommand.StreamOptions{Stdout: to, Stderr: io.Discard}
		to.CloseWithError(d.client.Exec(ctx, pod, "", command, streams))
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

// copyFromDashboard is slower, but needs neither tar in the image nor the right to run it.
func (d *download) copyFromDashboard(ctx context.Context, pod *corev1.Pod) error {
	head, err := d.head()
	if err != nil {
		return err
	}
	defer head.Close()
	dashboard := head.Ray()
	files, err := dashboard.NodeLogs(ctx, pod.Status.PodIP)
	for _, name := range files {
		write := func(file io.Writer) error { return dashboard.NodeLog(ctx, pod.Status.PodIP, name, file) }
		err = cmp.Or(d.save(pod, name, write), err)
	}
	return err
}
