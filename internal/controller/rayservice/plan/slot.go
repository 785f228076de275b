package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// whole is all of the traffic or capacity, in percent.
const whole int32 = 100

// member is the active or the pending place in a RayService, and the cluster in it.
type member struct {
	// slot is the member's part of the next status. It is zero if the place is empty.
	slot rayv1.RayServiceStatus
	// cluster is nil if it does not exist or is being deleted.
	cluster *Cluster
	// record is the cluster's Serve config as this pass leaves it.
	record record
	// inStep says that Ray's answer is fresh and describes that very config.
	inStep bool
	// rejection is Ray's reason for refusing that config.
	rejection string
	// stumble is its reason for refusing a config that it has run before, and is sent again.
	stumble string
	// joining says that the head's proxy has not been probed yet, or is just being let in.
	joining bool
}

func (p *pass) newMember(slot rayv1.RayServiceStatus) *member {
	m := &member{slot: slot}
	if cluster := p.Cluster(slot.RayClusterName); cluster != nil && cluster.DeletionTimestamp == nil {
		m.cluster = cluster
	}
	return m
}

func (m *member) name() string    { return m.slot.RayClusterName }
func (m *member) named() bool     { return m.name() != "" }
func (m *member) capacity() int32 { return ptr.Deref(m.slot.TargetCapacity, whole) }
func (m *member) traffic() int32  { return ptr.Deref(m.slot.TrafficRoutedPercent, 0) }

func (m *member) lastMove() time.Time {
	if m.slot.LastTrafficMigratedTime == nil {
		return time.Time{}
	}
	return m.slot.LastTrafficMigratedTime.Time
}

func (m *member) headReady() bool {
	return m.cluster != nil && m.cluster.Head() != nil && raypod.Ready(m.cluster.Head())
}

// answering reports whether Ray's answer is up to date.
func (m *member) answering() bool {
	return m.headReady() && !m.cluster.Serve.AnsweredAt.IsZero() && !m.cluster.Serve.Failing()
}

// unheard reports a head that has not been asked yet, as after a restart of the operator. Nothing
// may be concluded from its silence.
func (m *member) unheard() bool {
	return m.headReady() && m.cluster.Serve.AnsweredAt.IsZero() && m.cluster.Serve.TriedAt.IsZero()
}

// running reports whether every application of the cluster's config runs.
func (m *member) running() bool {
	return m.inStep && m.cluster.Serve.AllRunning()
}

// hasEndpoint reports whether a Service that selected the cluster would have a pod to send to.
func (m *member) hasEndpoint() bool {
	return m.cluster != nil && slices.ContainsFunc(m.cluster.Pods, func(pod *corev1.Pod) bool {
		leaving := pod.DeletionTimestamp != nil || raypod.IsHead(pod) && m.cluster.Proxy.Failing()
		return pod.Labels[rayv1.LabelServe] == labelTrue && raypod.Ready(pod) && !leaving
	})
}

// healthy reports whether the cluster may be given more traffic.
func (m *member) healthy() bool { return m.running() && m.hasEndpoint() && m.capacity() > 0 }

// down reports whether requests that reach the cluster are known to fail.
func (m *member) down() bool {
	return !m.hasEndpoint() || m.answering() && !anyServes(m.cluster.Serve.Applications)
}

// refusedOutright reports a refused config that has left the applications as they last ran in full.
func (m *member) refusedOutright() bool {
	return m.rejection != "" && (len(m.cluster.Serve.Applications) == 0 || m.cluster.Serve.AllRunning())
}

// settled reports whether there is no point in waiting for the cluster to take its config.
func (m *member) settled() bool {
	return m.inStep || !m.unheard() && (!m.answering() || m.rejection != "" || m.record.Config == nil)
}

func anyServes(applications map[string]ray.Application) bool {
	for _, application := range applications {
		if serves(application) {
			return true
		}
	}
	return false
}

// serves looks at replicas, because old ones may carry on under an update that is slow or has failed.
func serves(application ray.Application) bool {
	if application.Status == ray.AppRunning {
		return true
	}
	for _, deployment := range application.Deployments {
		if deployment.RunningReplicas == 0 && deployment.TargetReplicas > 0 {
			return false
		}
	}
	return len(application.Deployments) > 0 && application.Status != ray.AppDeleting
}
