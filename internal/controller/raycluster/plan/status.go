package plan

import (
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// countsInterval is how often the status is written while nothing but its counts move.
	countsInterval = 3 * time.Second
	maxWarnings    = 16
)

// report is what a pass has to tell.
type report struct {
	// status is nil unless it is to be written.
	status *rayv1.RayClusterStatus
	// events announce that status.
	events []change.Event
	wakeAt time.Time
}

// report works out the status, once the plan has been carried out. It is pure.
func (p *planner) report(result *outcome) report {
	status := &p.cluster.Status
	status.ObservedGeneration = p.cluster.Generation
	status.Warnings = nil
	for _, warning := range p.warnings[:min(len(p.warnings), maxWarnings)] {
		status.Warnings = append(status.Warnings, raystatus.Clip(warning, raystatus.MaxMessage/4))
	}
	status.StartFailures = slices.DeleteFunc(status.StartFailures, p.forgiven)
	status.IncompleteReplicas = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.incomplete, result.cutShort))))
	p.reportCounts()
	p.reportResources()
	p.reportHead()
	p.reportConditions(result)

	if equality.Semantic.DeepEqual(status, p.stored) {
		return report{wakeAt: p.wakeAt}
	}
	if last := p.stored.LastUpdateTime; last != nil && OnlyCountsDiffer(status, p.stored) {
		if due := last.Add(countsInterval); p.now.Before(due) && due.Sub(p.now) <= countsInterval {
			return report{wakeAt: change.Earliest(p.wakeAt, due)}
		}
	}
	status.LastUpdateTime = p.timestamp()
	return report{status: status, events: p.announcements(), wakeAt: p.wakeAt}
}

func (p *planner) timestamp() *metav1.Time { return new(metav1.NewTime(p.now).Rfc3339Copy()) }

// OnlyCountsDiffer reports whether two statuses differ in nothing but counts and messages.
func OnlyCountsDiffer(a, b *rayv1.RayClusterStatus) bool {
	withoutCounts := func(status *rayv1.RayClusterStatus) *rayv1.RayClusterStatus {
		status = status.DeepCopy()
		status.ReadyWorkerReplicas, status.AvailableWorkerReplicas, status.WorkerGroups, status.Cause = 0, 0, nil, ""
		status.OutdatedPods, status.LastUpdateTime = 0, nil
		for i := range status.Conditions {
			status.Conditions[i].Message = ""
		}
		return status
	}
	return equality.Semantic.DeepEqual(withoutCounts(a), withoutCounts(b))
}

// announcements tell of outdated pods, of new warnings, and of a new reason to be blocked.
func (p *planner) announcements() []change.Event {
	events := p.announceOutdated()
	for _, warning := range p.cluster.Status.Warnings {
		if !slices.Contains(p.stored.Warnings, warning) {
			events = append(events, change.Warning("Validate", "RayClusterWarning", "%s", warning))
		}
	}
	if b := p.blocker; b != nil && b.Stalled && p.stored.Cause != p.cluster.Status.Cause {
		events = append(events, change.Warning("Validate", b.Reason, "%s", b.Message))
	}
	return events
}

func (p *planner) reportCounts() {
	status := &p.cluster.Status
	status.WorkerGroups = nil
	status.DesiredWorkerReplicas = rayspec.DesiredWorkers(&p.cluster.Spec)
	var fewestPods, mostPods int64
	for i := range p.cluster.Spec.WorkerGroupSpecs {
		group := &p.cluster.Spec.WorkerGroupSpecs[i]
		pods := p.pods.workers[group.GroupName]
		status.WorkerGroups = append(status.WorkerGroups, rayv1.WorkerGroupStatus{
			GroupName: group.GroupName, Desired: saturate(rayspec.Replicas(group) * rayspec.Hosts(group)),
			Available: count(pods, available), Ready: count(pods, ready), Outdated: count(pods, p.stale), Draining: count(pods, draining),
		})
		fewest, most := rayspec.Bounds(group)
		fewestPods += int64(saturate(fewest * rayspec.Hosts(group)))
		mostPods += int64(saturate(most * rayspec.Hosts(group)))
	}
	status.MinWorkerReplicas, status.MaxWorkerReplicas = saturate(fewestPods), saturate(mostPods)
	workers := p.pods.all[len(p.pods.heads):]
	status.AvailableWorkerReplicas, status.ReadyWorkerReplicas = count(workers, available), count(workers, ready)
}

func available(pod *corev1.Pod) bool {
	return !terminating(pod) && pod.Status.Phase == corev1.PodRunning && !dead(pod)
}

func ready(pod *corev1.Pod) bool { return available(pod) && raypod.Ready(pod) }

func draining(pod *corev1.Pod) bool {
	return terminating(pod) && pod.Annotations[rayv1.AnnotationDrainTimeout] != "" && pod.Status.Phase == corev1.PodRunning && !dead(pod)
}

func saturate(n int64) int32 { return int32(max(0, min(n, math.MaxInt32))) } //nolint:gosec // It is clamped.

func (p *planner) reportResources() {
	total := manifest.DesiredResources(p.cluster, p.options.Manifest)
	status := &p.cluster.Status
	status.DesiredCPU, status.DesiredMemory, status.DesiredGPU, status.DesiredTPU = total.CPU, total.Memory, total.GPU, total.TPU
}

func (p *planner) reportHead() {
	status := &p.cluster.Status
	status.Head, status.Endpoints = rayv1.HeadInfo{}, nil
	if head := p.pods.head(); head != nil {
		status.Head = rayv1.HeadInfo{PodName: head.Name, PodUID: head.UID, PodIP: head.Status.PodIP, RestartCount: raypod.RayRestarts(head)}
	}
	service, _ := p.seen.children[p.headServiceKey()].(*corev1.Service)
	if service == nil || p.headServiceTaken {
		return
	}
	status.Head.ServiceName, status.Head.ServiceIP = service.Name, service.Spec.ClusterIP
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		status.Head.ServiceIP = status.Head.PodIP
	}
	status.Endpoints = endpoints(service)
}

func endpoints(service *corev1.Service) map[string]string {
	ports := map[string]string{}
	for _, port := range service.Spec.Ports {
		ports[port.Name] = port.TargetPort.String()
		if port.NodePort != 0 {
			ports[port.Name] = strconv.Itoa(int(port.NodePort))
		}
	}
	return ports
}
