// Package manifest builds the children of Ray objects. Its functions are pure: they read no client,
// clock or environment, and leave their arguments as they are.
package manifest

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Options are the operator's settings that shape children. The zero value is its default.
type Options struct {
	// ClusterDomain ends the names of Services. Empty means cluster.local.
	ClusterDomain string
	// SubmitterImage holds /submitter, which submits jobs and issues pods' certificates.
	SubmitterImage string
	// IPv6 says that a pod's first address is an IPv6 one.
	IPv6 bool
	// Routes exposes dashboards through OpenShift's Routes instead of Ingresses.
	Routes bool
	// LimitRanges are those of the object's namespace. What the operator sizes is held within them.
	LimitRanges limits.Ranges
	// NoDefaultToken gives a new cluster no token or NetworkPolicy that its spec does not ask for, as under KubeRay.
	NoDefaultToken bool
	// OperatorNamespace and CallsThroughAPIServer say where the operator's calls to Ray come from.
	OperatorNamespace     string
	CallsThroughAPIServer bool
	// HistoryServer, unless nil, records the logs and events of clusters.
	HistoryServer *history.Server

	LoginShell          bool
	HeadClusterIP       bool
	FixedHeadName       bool
	NoWaitForHead       bool
	NoProbes            bool
	NoMultiHostIndexing bool

	HeadSidecars       []corev1.Container
	WorkerSidecars     []corev1.Container
	DefaultEnv         []corev1.EnvVar
	DefaultLabels      map[string]string
	DefaultAnnotations map[string]string
}

// serviceHost returns the full DNS name of a Service.
func (o Options) serviceHost(namespace, name string) string {
	return name + "." + namespace + ".svc." + cmp.Or(o.ClusterDomain, "cluster.local")
}

func (o Options) shell() []string {
	if o.LoginShell {
		return []string{"/bin/bash", "-cl", "--"}
	}
	return []string{"/bin/bash", "-c", "--"}
}

func (o Options) sidecars(group rayspec.Group) []corev1.Container {
	if group.IsHead {
		return o.HeadSidecars
	}
	return o.WorkerSidecars
}

// anyAddress is where the dashboard listens. With no host it does so in both families. On "::" it
// would refuse IPv4, which Ray advertises wherever the pod has it.
func (o Options) anyAddress() string {
	if o.IPv6 {
		return ""
	}
	return "0.0.0.0"
}
