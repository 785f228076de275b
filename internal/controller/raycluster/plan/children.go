package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// wantedChild is a child other than a pod.
type wantedChild struct {
	object change.Object
	// essential says that no pod may start without it.
	essential bool
	// borrowable says that an object of this name that the user made will do, as it does for KubeRay.
	borrowable bool
}

type childStep struct {
	write     change.Write
	essential bool
}

func wantedChildren(cluster *rayv1.RayCluster, pods *podSet, seen *snapshot, options manifest.Options) []wantedChild {
	var wanted []wantedChild
	needed := func(object change.Object) { wanted = append(wanted, wantedChild{object, true, true}) }
	optional := func(object change.Object) { wanted = append(wanted, wantedChild{object: object}) }

	needed(headService(cluster, pods, options))
	if secret := manifest.TokenSecret(cluster); secret != nil {
		needed(secret)
	}
	if secret := manifest.CASecret(cluster); secret != nil {
		needed(secret)
	}
	if rayspec.Autoscaling(&cluster.Spec) {
		if account := manifest.AutoscalerAccount(cluster); account != nil {
			needed(account)
		}
		needed(manifest.AutoscalerRole(cluster))
		needed(autoscalerBinding(cluster, pods.head()))
	}
	if claim := manifest.GcsClaim(cluster); claim != nil {
		needed(claim)
	}
	if service := manifest.HeadlessService(cluster); service != nil {
		needed(service)
	}
	for _, policy := range manifest.NetworkPolicies(cluster) {
		wanted = append(wanted, wantedChild{object: policy, essential: true})
	}
	wanted = append(wanted, defaultPolicies(cluster, seen, options)...)
	if seen.budgetsUnreadable == nil {
		for _, budget := range manifest.DisruptionBudgets(cluster) {
			optional(budget)
		}
	}
	if service := manifest.ClusterServeService(cluster); service != nil {
		optional(service)
	}
	if exposed := ptr.Deref(cluster.Spec.HeadGroupSpec.EnableIngress, false); exposed && options.Routes {
		optional(manifest.Route(cluster))
	} else if exposed {
		optional(manifest.Ingress(cluster))
	}
	return wanted
}

// headService keeps workers away from a stranger's head, which the usual labels would select too.
func headService(cluster *rayv1.RayCluster, pods *podSet, options manifest.Options) *corev1.Service {
	head := pods.head()
	service := manifest.HeadService(cluster, head, options)
	if len(pods.strangeHeads) > 0 && (head == nil || head.Labels[rayv1.LabelClusterUID] != "") {
		service.Spec.Selector[rayv1.LabelClusterUID] = string(cluster.UID)
	}
	return service
}

// autoscalerBinding goes on binding the running head's account when the template names another.
func autoscalerBinding(cluster *rayv1.RayCluster, head *corev1.Pod) *rbacv1.RoleBinding {
	binding := manifest.AutoscalerBinding(cluster)
	if running := binding.Subjects[0]; head != nil && runsAutoscaler(head) && head.Spec.ServiceAccountName != running.Name {
		running.Name = head.Spec.ServiceAccountName
		binding.Subjects = append(binding.Subjects, running)
	}
	return binding
}

func (p *planner) planChildren() {
	leftOver := maps.Clone(p.seen.children)
	for _, wanted := range wantedChildren(p.cluster, p.pods, p.seen, p.options.Manifest) {
		key := keyOf(wanted.object)
		p.planChild(wanted, leftOver[key])
		delete(leftOver, key)
	}
	for _, key := range slices.SortedFunc(maps.Keys(leftOver), byKindAndName) {
		switch child := leftOver[key]; {
		case child.GetDeletionTimestamp() != nil:
		case !metav1.IsControlledBy(child, p.cluster):
			p.planEarlierCA(child)
		case p.made(child) && p.obsolete(child):
			p.children = append(p.children, childStep{write: change.Delete(child).Because("the spec no longer asks for it")})
		}
	}

	if p.seen.accountMissing {
		p.block(rayv1.ReasonServiceAccountNotFound, fmt.Sprintf("spec.headGroupSpec.template.spec.serviceAccountName: there is no ServiceAccount %s",
			p.cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName))
	}
	if strangers := staying(p.pods.strangers); len(strangers) > 0 {
		p.warn("Pod " + strangers[0].Name + " has this cluster's labels but is not its own. The operator leaves it alone; Ray's autoscaler would count it")
	}
	p.warnAboutSecurity()
	p.warnAboutSharedKeys()
	p.noteBudgets()
}

// noteBudgets lists the budgets in the status until the last has gone, so that a later leader knows
// to look for them although the spec asks for none.
func (p *planner) noteBudgets() {
	if err := p.seen.budgetsUnreadable; err != nil {
		p.warn("disruptionBudget: has no effect, as the operator cannot " + err.Error())
		p.wake(p.now.Add(6 * recheck))
		return
	}
	var names []string
	for key, child := range p.seen.children {
		if _, isBudget := child.(*policyv1.PodDisruptionBudget); isBudget && metav1.IsControlledBy(child, p.cluster) {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	p.cluster.Status.DisruptionBudgets = names
}

func (p *planner) planChild(wanted wantedChild, live change.Object) {
	switch live := live.(type) {
	case nil:
		if binding, is := wanted.object.(*rbacv1.RoleBinding); is && !p.mayBind(binding.RoleRef.Name) {
			return
		}
	case *corev1.PersistentVolumeClaim:
		p.planClaim(wanted.object, live)
		return
	case *corev1.Secret:
		p.warnIfReplaced(live)
		if len(live.OwnerReferences) == 0 && live.Name == rayspec.TokenSecretName(p.cluster) && manifest.IsUsersToken(live) {
			p.warn((&dependent.CollisionError{Holder: live}).Error() + "; it is used as it is")
			return
		}
	case *corev1.Service:
		if live.Labels[rayv1.LabelOriginatedKind] == rayv1.KindRayService && !wanted.essential && rayspec.ServesRayService(p.cluster) {
			return // A RayService keeps its own Serve Service under this name.
		}
		wanted.borrowable = wanted.borrowable && p.mayBorrow(live)
	}

	writes, err := dependent.Sync(live, wanted.object)
	switch {
	case err == nil:
		if kind := dependent.IgnoredType(live); kind != "" && len(writes) == 0 {
			p.warn(fmt.Sprintf("%s was not of type %s when it was taken over, and is left so; delete it to apply the type", change.Describe(live), kind))
		}
		for _, write := range writes {
			if write.Deletes() {
				write = write.Because("it cannot be changed in place")
			}
			p.children = append(p.children, childStep{write, wanted.essential && write.Verb == change.VerbCreate})
		}
	case wanted.borrowable && !ownedByAnotherCluster(live):
		if live.GetName() != rayspec.CASecretName(p.cluster) { // cert-manager made that one for KubeRay.
			p.warn(err.Error() + "; it is used as it is")
		}
	case wanted.essential:
		p.block(change.Kind(live)+"NameCollision", err.Error())
		p.headServiceTaken = p.headServiceTaken || keyOf(live) == p.headServiceKey()
	default:
		p.warn(err.Error() + ", so this cluster has none")
		p.wake(p.now.Add(6 * recheck))
	}
}

func (p *planner) headServiceKey() childKey {
	return childKey{"Service", rayspec.HeadServiceName(p.cluster)}
}

// mayBorrow reports whether someone else's Service would lead workers to this cluster's pods alone.
// It cannot be told to leave out a stranger's head.
func (p *planner) mayBorrow(service *corev1.Service) bool {
	awaited := func(head *corev1.Pod) bool { return !raypod.Abandoned(head, p.now) }
	if keyOf(service) == p.headServiceKey() && slices.ContainsFunc(p.pods.strangeHeads, awaited) {
		return false
	}
	return !manifest.LeadsElsewhere(service, p.cluster, p.pods.head(), p.options.Manifest)
}

func ownedByAnotherCluster(object change.Object) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && owner.Kind == rayv1.KindRayCluster
}

// made reports whether a child is one that the operator makes. Other controllers attach children of
// their own to a cluster, sometimes with its labels.
func (p *planner) made(child change.Object) bool {
	switch child.(type) {
	case *corev1.ServiceAccount, *rbacv1.Role, *rbacv1.RoleBinding:
		return child.GetName() == manifest.AutoscalerRole(p.cluster).Name
	case *networkingv1.Ingress:
		return child.GetName() == manifest.Ingress(p.cluster).Name
	case *unstructured.Unstructured:
		return child.GetName() == manifest.Route(p.cluster).GetName()
	case *networkingv1.NetworkPolicy, *policyv1.PodDisruptionBudget:
		return child.GetLabels()[rayv1.LabelGroup] != "" || manifest.IsDefaultPolicy(p.cluster, child.GetName())
	}
	return true
}

// obsolete reports whether a child that the spec no longer asks for can go. Running pods may still
// need it, and data is never removed before its cluster.
func (p *planner) obsolete(child change.Object) bool {
	switch child := child.(type) {
	case *corev1.Service:
		if child.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead {
			return !p.podsPredate(p.seen.children[p.headServiceKey()])
		}
		return child.Labels[rayv1.LabelHeadlessService] != "" || child.Labels[rayv1.LabelOriginatedKind] == rayv1.KindRayCluster
	case *networkingv1.NetworkPolicy:
		return p.cluster.Spec.NetworkPolicy == nil || len(p.pods.workers[child.Labels[rayv1.LabelGroup]]) == 0
	case *corev1.ServiceAccount:
		named := func(g rayspec.Group) bool { return g.Template.Spec.ServiceAccountName == child.Name }
		return !slices.ContainsFunc(rayspec.Groups(&p.cluster.Spec), named) && !slices.ContainsFunc(p.pods.heads, runsAutoscaler)
	case *rbacv1.Role, *rbacv1.RoleBinding:
		return !slices.ContainsFunc(p.pods.heads, runsAutoscaler)
	case *networkingv1.Ingress, *policyv1.PodDisruptionBudget, *unstructured.Unstructured:
		return true
	}
	return false
}

// podsPredate reports whether a pod may have been made before a Service, which may not exist yet.
func (p *planner) podsPredate(service change.Object) bool {
	return slices.ContainsFunc(p.pods.all, func(pod *corev1.Pod) bool {
		return service == nil || !pod.CreationTimestamp.After(service.GetCreationTimestamp().Time)
	})
}

func (p *planner) warn(text string) { p.warnings = append(p.warnings, text) }
