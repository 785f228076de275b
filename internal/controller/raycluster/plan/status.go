package plan

import (
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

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

// WithHeld returns the plan to report on if some of its deletions were put off. A failed pod that is
// still there has not been replaced, and so does not yet count towards the back-off.
func (p Plan) WithHeld(held []Batch) Plan {
	unusable := func(write change.Write) bool { return p.in.unusable(write.Object.(*corev1.Pod)) }
	for _, batch := range held {
		if slices.ContainsFunc(batch.Writes, unusable) {
			p.step.startFailures = without(p.step.startFailures, ofGroup(batch.scope.group))
		}
	}
	p.held = len(held) > 0
	return p
}

// Report returns the status that follows from the plan, given those of its writes that failed.
func (p Plan) Report(failures []change.Failure) change.Report[rayv1.RayClusterStatus] {
	report := change.Report[rayv1.RayClusterStatus]{WakeAt: p.WakeAt}
	if p.status == nil {
		return report
	}
	in, failed, status := p.in, p.classifyFailures(failures), p.status.DeepCopy()
	in.setFields(status, p.step, failed)
	report.WakeAt = change.Earliest(p.WakeAt, in.setConditions(status, p.step, failed))
	if len(failures) == 0 && !p.held && slices.ContainsFunc(p.Batches, Batch.full) {
		report.WakeAt = in.now // The next batch need not wait for the pods' events.
	}

	if equality.Semantic.DeepEqual(status, &in.stored.Status) {
		return report
	}
	last := ptr.Deref(in.stored.Status.LastUpdateTime, metav1.Time{})
	due := last.Add(countsInterval)
	if in.passed(last.Time) && !in.passed(due) && OnlyCountsDiffer(status, &in.stored.Status) {
		report.WakeAt = change.Earliest(report.WakeAt, due)
		return report
	}
	status.LastUpdateTime = raystatus.Time(in.now)
	report.Status, report.Events = status, in.events(status, p.step.blocker)
	return report
}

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

// events announce what is new in status: outdated pods, warnings, and the plan's blocker if it is stalled.
func (in *inputs) events(status *rayv1.RayClusterStatus, blocker *raystatus.Blocker) []change.Event {
	events := in.upToDateEvents(status)
	for _, warning := range status.Warnings {
		if !slices.Contains(in.stored.Status.Warnings, warning) {
			events = append(events, change.Warning("Validate", "RayClusterWarning", "%s", warning))
		}
	}
	if blocker != nil && blocker.Stalled && status.Cause != in.stored.Status.Cause {
		events = append(events, change.Warning("Validate", blocker.Reason, "%s", blocker.Message))
	}
	return events
}

// setFields sets all that the conditions are then worked out from.
func (in *inputs) setFields(status *rayv1.RayClusterStatus, s step, failed writeFailures) {
	status.ObservedGeneration, status.Warnings = in.cluster.Generation, nil
	for _, warning := range s.warnings[:min(len(s.warnings), maxWarnings)] {
		status.Warnings = append(status.Warnings, raystatus.Clip(warning, raystatus.MaxMessage/4))
	}
	status.StartFailures, status.RollingGroups = in.nextStartFailures(s.startFailures), in.rollingGroups()
	incomplete := slices.Concat(s.incompleteReplicas, failed.incompleteReplicas)
	status.IncompleteReplicas = slices.Compact(slices.Sorted(slices.Values(incomplete)))

	total := manifest.DesiredResources(in.cluster, in.settings.Manifest)
	status.DesiredCPU, status.DesiredMemory = total.CPU, total.Memory
	status.DesiredGPU, status.DesiredTPU = total.GPU, total.TPU
	in.setCounts(status)
	in.setHead(status, s.headServiceTaken)
}

func (in *inputs) setCounts(status *rayv1.RayClusterStatus) {
	status.WorkerGroups, status.MinWorkerReplicas, status.MaxWorkerReplicas = nil, 0, 0
	for _, spec := range in.cluster.Spec.WorkerGroupSpecs {
		pods := in.pods.byGroup[spec.GroupName]
		status.WorkerGroups = append(status.WorkerGroups, rayv1.WorkerGroupStatus{
			GroupName: spec.GroupName,
			Desired:   saturate(wantedPods(&spec)),
			Available: countPods(pods, available),
			Ready:     countPods(pods, ready),
			Outdated:  countPods(pods, in.activeAndOutdated),
			Draining:  countPods(pods, draining),
		})
		fewest, most := rayspec.Bounds(&spec)
		status.MinWorkerReplicas = saturate(int64(status.MinWorkerReplicas) + fewest*rayspec.Hosts(&spec))
		status.MaxWorkerReplicas = saturate(int64(status.MaxWorkerReplicas) + most*rayspec.Hosts(&spec))
	}
	status.DesiredWorkerReplicas = rayspec.DesiredWorkers(&in.cluster.Spec)
	status.AvailableWorkerReplicas = countPods(in.pods.workers, available)
	status.ReadyWorkerReplicas = countPods(in.pods.workers, ready)
	status.OutdatedPods = countPods(in.pods.own, in.activeAndOutdated)
}

func countPods(pods []*corev1.Pod, match func(*corev1.Pod) bool) int32 {
	return saturate(int64(count(pods, match)))
}

func saturate(n int64) int32 { return int32(max(0, min(n, math.MaxInt32))) } //nolint:gosec // It is clamped.

func (in *inputs) setHead(status *rayv1.RayClusterStatus, serviceTaken bool) {
	status.Head, status.Endpoints = rayv1.HeadInfo{}, nil
	if head := in.pods.head; head != nil {
		status.Head = rayv1.HeadInfo{
			PodName:      head.Name,
			PodUID:       head.UID,
			PodIP:        head.Status.PodIP,
			RestartCount: raypod.RayRestarts(head),
			Outdated:     in.activeAndOutdated(head),
		}
	}
	service, _ := in.children[in.headServiceKey()].(*corev1.Service)
	if service == nil || serviceTaken {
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
