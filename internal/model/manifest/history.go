package manifest

import (
	"net"
	"strconv"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const envEventsKey = "REMORA_EVENTS_KEY"

// HistoryIntakeURL returns where the history server takes events and flushes, or "" if there is none.
func (o Options) HistoryIntakeURL() string {
	if o.HistoryServer == nil {
		return ""
	}
	host := o.serviceHost(o.HistoryServer.Namespace, o.HistoryServer.Service)
	return "http://" + net.JoinHostPort(host, strconv.Itoa(history.IntakePort))
}

func (o Options) records(cluster *rayv1.RayCluster) bool {
	return o.HistoryServer != nil && history.Recorded(cluster.Annotations)
}

// addEventPush sends Ray's events to the history server, unless they have a receiver already. It leaves
// the pod's key empty, for the controller to fill in.
func (b *podBuilder) addEventPush() {
	if b.options.HistoryServer == nil {
		return
	}
	delete(b.pod.Annotations, history.AnnotationEventsKey)
	if !b.options.records(b.cluster) || rayspec.RayBelow(&b.cluster.Spec, 2, 52) ||
		rayspec.FindEnv(b.ray().Env, envExportAddress) != nil {
		return
	}
	b.pod.Annotations[history.AnnotationEventsKey] = ""
	// Kubernetes expands only the variables that come earlier in the list.
	setEnv(b.ray(), envField(envEventsKey, "metadata.annotations['"+history.AnnotationEventsKey+"']"))
	path := history.EventsPath(b.cluster.Namespace, "$("+rayspec.EnvInstanceID+")", "$("+envEventsKey+")")
	b.exportEventsTo(b.options.HistoryIntakeURL() + path)
	defaultEnv(b.ray(),
		// Ray's default of a million could get the container killed for memory while the server is down.
		envValue("RAY_DASHBOARD_AGGREGATOR_AGENT_MAX_EVENT_BUFFER_SIZE", "50000"),
		envValue("RAY_DASHBOARD_AGGREGATOR_AGENT_MAX_EVENT_SEND_BATCH_SIZE", "2000"))
}

// historyIngress lets the history server read logs from these groups' agents, and jobs from the dashboard. It
// gives packages to the dashboard also if the cluster is not recorded.
func (o Options) historyIngress(
	cluster *rayv1.RayCluster, groups ...rayspec.Group,
) []networkingv1.NetworkPolicyIngressRule {
	ports := sets.New[int32]()
	for _, group := range groups {
		if o.records(cluster) {
			ports.Insert(group.AgentPort())
		}
		if group.IsHead {
			ports.Insert(rayspec.DashboardPort(&cluster.Spec))
		}
	}
	if o.HistoryServer == nil || ports.Len() == 0 {
		return nil
	}
	return []networkingv1.NetworkPolicyIngressRule{{
		From:  []networkingv1.NetworkPolicyPeer{o.rayCaller(o.HistoryServer.Namespace, history.LabelServer)},
		Ports: tcpPorts(sets.List(ports)...),
	}}
}

// historyEgress lets Ray push its events.
func (o Options) historyEgress(cluster *rayv1.RayCluster) []networkingv1.NetworkPolicyEgressRule {
	if !o.records(cluster) {
		return nil
	}
	return []networkingv1.NetworkPolicyEgressRule{{
		To:    []networkingv1.NetworkPolicyPeer{markedPods(o.HistoryServer.Namespace, history.LabelServer)},
		Ports: tcpPorts(history.IntakePort),
	}}
}
