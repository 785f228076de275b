package plan

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Settings are the operator's choices for all RayServices.
type Settings struct {
	Manifest manifest.Options
	Limits   validate.Limits
	// IncrementalUpgrades is the feature gate RayServiceIncrementalUpgrade.
	IncrementalUpgrades bool
	// UpgradeByDefault makes NewCluster, rather than None, the strategy of a spec that names none.
	UpgradeByDefault bool
}

// Snapshot is what a reconcile has read beside the RayService.
type Snapshot struct {
	// Clusters are those that the RayService owns.
	Clusters []*Cluster
	// Services are the RayService's own, and the backend Services of its clusters.
	Services []*corev1.Service
	// Endpoints holds the ready pods behind each of those Services.
	Endpoints map[string][]types.UID
	// Gateway may be one that the user made. Route is the RayService's own.
	Gateway *gatewayv1.Gateway
	Route   *gatewayv1.HTTPRoute
	// NoGatewayAPI is set if these two were looked for and their CRDs are not installed.
	NoGatewayAPI bool
	// Unowned are the orphaned or foreign objects that have the name of a child, and the orphaned
	// clusters that have the RayService's labels.
	Unowned []change.Object
	// Suffix is random, and ends the name of a new cluster.
	Suffix string
}

// Cluster is a RayCluster and what is known about it.
type Cluster struct {
	*rayv1.RayCluster
	// Unreadable is why the RayCluster could not be decoded. It then has no spec.
	Unreadable error
	Pods       []*corev1.Pod
	// HasOrphanedPods says that it has yet to adopt some of its pods, as after a restore.
	HasOrphanedPods bool
	// ConfigSecret holds the cluster's Serve config.
	ConfigSecret *corev1.Secret
	Serve        rayquery.ServeAnswer
	// Proxy is the health of the Serve proxy on the head.
	Proxy rayquery.ProxyAnswer
}

// inputs is all that the steps decide from. No step changes it.
type inputs struct {
	Snapshot
	service  *rayv1.RayService
	settings Settings
	now      time.Time

	strategy strategy
	// specErrors are what is wrong with the spec. The version that runs is kept running all the same.
	specErrors field.ErrorList
	// specConfig is the spec's Serve config, if the spec is valid.
	specConfig json.RawMessage
	specDigest string
	// edited says that a user has changed the spec since the status was written.
	edited bool
	// admittedAsAWhole says that Kueue admits the service as a whole. Its quota is then for one cluster.
	admittedAsAWhole bool
}

func newInputs(service *rayv1.RayService, snapshot Snapshot, settings Settings, now time.Time) *inputs {
	in := &inputs{
		Snapshot:   snapshot,
		service:    new(*service), // Adding the finalizer overwrites the caller's before Report is called.
		settings:   settings,
		now:        now,
		strategy:   strategyOf(service, settings),
		specDigest: specDigest(service),
	}
	in.specConfig, in.specErrors = validate.Service(service, settings.Limits, settings.IncrementalUpgrades)
	in.edited = editedSinceStatus(service, in.specDigest)
	stored := in.storedRollout()
	in.admittedAsAWhole = admittedAsAWhole(service, stored)
	if in.activeStoppedForPending(stored) { // A pause or small steps could only prolong the outage.
		in.strategy.paused, in.strategy.surge, in.strategy.step = false, fullPercent, fullPercent
	}
	return in
}

// NewCluster returns what is known of a cluster from the pods that have its label.
func NewCluster(cluster *rayv1.RayCluster, labelled []*corev1.Pod) *Cluster {
	return &Cluster{
		RayCluster:      cluster,
		Pods:            raypod.OwnedBy(labelled, cluster.UID),
		HasOrphanedPods: restore.HasOrphanedPods(cluster, labelled),
	}
}

// Head returns the cluster's live head pod, or nil.
func (c *Cluster) Head() *corev1.Pod {
	if head := raypod.Head(c.Pods, c.UID); head != nil && head.DeletionTimestamp == nil && !raypod.Dead(head) {
		return head
	}
	return nil
}

func (c *Cluster) servePort() int32 { return rayspec.ServePort(rayspec.HeadGroup(&c.Spec).Ray()) }

// FindCluster returns the cluster of a name, or nil.
func (s *Snapshot) FindCluster(name string) *Cluster {
	return first(s.Clusters, func(cluster *Cluster) bool { return cluster.Name == name })
}

// FindService returns the Service of a name, or nil.
func (s *Snapshot) FindService(name string) *corev1.Service {
	return first(s.Services, func(service *corev1.Service) bool { return service.Name == name })
}

// FindUnowned returns the unowned object that has a child's kind and name, or nil.
func (s *Snapshot) FindUnowned(child change.Object) change.Object {
	return first(s.Unowned, func(other change.Object) bool { return change.Describe(other) == change.Describe(child) })
}

// ClusterNames returns the active and the pending cluster of a service's status, as far as it has them.
func ClusterNames(service *rayv1.RayService) []string {
	active, pending := &service.Status.ActiveServiceStatus, &service.Status.PendingServiceStatus
	return slices.DeleteFunc([]string{active.RayClusterName, pending.RayClusterName}, func(name string) bool {
		return name == ""
	})
}

// first returns the first item that matches, or the zero value.
func first[T any](items []T, matches func(T) bool) (none T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return none
}

// passed reports whether a moment has come. The zero time always has.
func (in *inputs) passed(t time.Time) bool { return !in.now.Before(t) }

func (in *inputs) owns(child metav1.Object) bool { return metav1.IsControlledBy(child, in.service) }
