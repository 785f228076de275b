package rayservice

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// An image or a module of these names goes wrong in its own way.
const (
	missingImage  = "missing"
	failingModule = "raises"
	hangingModule = "hangs"
	refusedModule = "refused"
	idleModule    = "idle"
)

// simCluster is a head-only cluster, the Ray in it, and the operator's watches of that Ray.
type simCluster struct {
	object *rayv1.RayCluster
	secret *corev1.Secret
	head   *corev1.Pod
	// age counts the seconds of the head, and building those until a deploy takes effect.
	age, building int
	// unresponsive keeps the dashboard and the proxy from answering.
	unresponsive bool
	refusesAll   bool
	unreadable   error
	deadNode     bool
	hasOrphans   bool
	// trigger is why the deployment has its status.
	trigger string
	// scaling says that the last config changed only the size, after which Ray has other words for a failure.
	scaling bool
	// editAnswer changes the applications in each of Ray's answers.
	editAnswer func(map[string]ray.Application)
	// proxyPort is where Serve listens, which its first config decides.
	proxyPort int32

	module, status string
	entry          json.RawMessage
	capacity       *float64
	// replicas is the percentage of the application's replicas that run.
	replicas int32
	deploys  []string

	watch *simWatch
	probe *rayquery.ProxyAnswer
}

type simWatch struct {
	deploy *rayquery.Deploy
	answer rayquery.ServeAnswer
}

func imageOf(spec *rayv1.RayClusterSpec) string {
	return spec.HeadGroupSpec.Template.Spec.Containers[0].Image
}

func (c *simCluster) image() string { return imageOf(&c.object.Spec) }

func (c *simCluster) ready() bool { return c.head != nil && c.head.Status.Phase == corev1.PodRunning }

func (c *simCluster) isEndpoint() bool {
	return c.ready() && c.head.DeletionTimestamp == nil && c.head.Labels[rayv1.LabelServe] == "true"
}

// loseHead restarts the head without fault tolerance.
func (c *simCluster) loseHead(w *world) {
	w.note("%s loses its head", c.object.Name)
	*c = simCluster{object: c.object, secret: c.secret, deploys: c.deploys, watch: c.watch}
	w.dirty = true
}

func (c *simCluster) observe() *plan.Cluster {
	cluster := &plan.Cluster{RayCluster: c.object.DeepCopy(), ConfigSecret: c.secret.DeepCopy()}
	if cluster.Unreadable = c.unreadable; c.unreadable != nil {
		cluster.Spec = rayv1.RayClusterSpec{}
	}
	if c.head != nil {
		stripped, _ := raypod.Strip(c.head.DeepCopy())
		cluster.Pods = []*corev1.Pod{stripped.(*corev1.Pod)}
	}
	if c.watch != nil {
		cluster.Serve = c.watch.answer
	}
	if c.probe != nil {
		cluster.Proxy = *c.probe
	}
	return cluster
}

func (w *world) WatchServe(_ types.NamespacedName, wants ...rayquery.ServeWant) {
	for _, c := range w.clusters {
		i := slices.IndexFunc(wants, func(want rayquery.ServeWant) bool { return want.Cluster.UID == c.object.UID })
		if i < 0 {
			c.watch = nil
			continue
		}
		c.watch = cmp.Or(c.watch, &simWatch{})
		c.watch.deploy = wants[i].Deploy
	}
}

func (w *world) WatchProxies(_ types.NamespacedName, wants ...rayquery.ProxyWant) {
	for _, c := range w.clusters {
		isForHead := func(want rayquery.ProxyWant) bool { return c.head != nil && want.UID == c.head.UID }
		if !slices.ContainsFunc(wants, isForHead) {
			c.probe = nil
		} else if c.probe == nil {
			c.probe = &rayquery.ProxyAnswer{}
		}
	}
}

func (c *simCluster) tick(w *world) {
	c.tickPod(w)
	if c.building--; c.building == 0 {
		if c.finishDeploy(); c.trigger == ray.TriggerStartupFailed {
			w.failedAt = w.now
		}
	}
	if c.watch != nil && !w.operatorDown {
		before := c.watch.answer
		c.poll(w)
		w.dirty = w.dirty || !reflect.DeepEqual(before, c.watch.answer)
	}
	if c.probe != nil && !w.operatorDown {
		before := *c.probe
		c.probe.Contact = contact(c.probe.Contact,
			c.module != "" && !c.unresponsive &&
				c.proxyPort == rayspec.ServePort(rayspec.HeadGroup(&c.object.Spec).Ray()))
		w.dirty = w.dirty || before != *c.probe
	}
}

func (c *simCluster) tickPod(w *world) {
	if isSuspended(&c.object.Spec) || c.head != nil && c.head.DeletionTimestamp != nil {
		c.stopPod(w)
		return
	}
	switch c.age++; {
	case c.age == 2:
		w.serial++
		c.head = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: c.object.Name + "-head", UID: types.UID(fmt.Sprint(w.serial)),
			OwnerReferences: manifest.ControlledBy(rayv1.KindRayCluster, c.object),
			Labels: map[string]string{
				rayv1.LabelCluster: c.object.Name, rayv1.LabelNodeType: "head", rayv1.LabelServe: "false",
			},
		}}
	case c.age != 4:
		return
	case c.image() == missingImage:
		c.head.Status.ContainerStatuses = []corev1.ContainerStatus{
			{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}},
		}
		c.object.Status.Cause = "head: ErrImagePull"
		c.object.Status.Conditions = []metav1.Condition{{Type: rayv1.ConditionStalled, Status: metav1.ConditionTrue}}
	default:
		c.head.Status = corev1.PodStatus{
			Phase: corev1.PodRunning, PodIP: "10.0.0.1",
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		}
	}
	w.dirty = true
}

// stopPod deletes the head, which takes a few seconds to go unless its node is dead.
func (c *simCluster) stopPod(w *world) {
	switch {
	case c.head == nil:
	case c.head.DeletionTimestamp == nil:
		c.head.DeletionTimestamp, w.dirty = new(metav1.NewTime(w.now.Add(5*time.Second))), true
	case !c.deadNode && !w.now.Before(c.head.DeletionTimestamp.Time):
		c.loseHead(w)
	}
}

// contact uses one fixed time, as a real watch does not wake anyone for the passing of time.
func contact(before rayquery.Contact, ok bool) rayquery.Contact {
	at := time.Unix(1, 0)
	if ok {
		return rayquery.Contact{AnsweredAt: at, TriedAt: at}
	}
	return rayquery.Contact{AnsweredAt: before.AnsweredAt, TriedAt: at, FailingSince: at, Error: "timed out"}
}

func (c *simCluster) poll(w *world) {
	answer := &c.watch.answer
	if answer.Contact = contact(answer.Contact, c.ready() && !c.unresponsive); answer.Failing() {
		return
	}
	deploy := c.watch.deploy
	if deploy != nil && deploy.Revision != answer.Revision && deploy.Revision != answer.RejectedRevision {
		if c.deploy(w, deploy.Config) {
			answer.Revision = deploy.Revision
		} else {
			answer.RejectedRevision, answer.Rejection = deploy.Revision, "import_path is malformed"
		}
	}
	answer.ServeStatus = ray.ServeStatus{TargetCapacity: c.capacity}
	if c.module != "" {
		deployment := ray.Deployment{
			Status: c.status, Trigger: c.trigger, TargetReplicas: int(c.size()), RunningReplicas: int(c.replicas),
		}
		if c.status == ray.AppRunning {
			deployment.Status = ray.DeploymentHealthy
		}
		if c.status == ray.AppDeployFailed || c.status == ray.AppUnhealthy {
			deployment.Message = "Traceback (most recent call last):\n  File \"model.py\"\nRuntimeError: no weights\n"
		}
		answer.Applications = map[string]ray.Application{
			"app": {Status: c.status, Config: c.entry, Deployments: map[string]ray.Deployment{"Model": deployment}},
		}
		if c.editAnswer != nil {
			c.editAnswer(answer.Applications)
		}
	}
}

func (c *simCluster) deploy(w *world, body json.RawMessage) (accepted bool) {
	var config struct {
		Applications []json.RawMessage    `json:"applications"`
		Capacity     *float64             `json:"target_capacity"`
		HTTP         struct{ Port int32 } `json:"http_options"`
	}
	var entry struct {
		Path string `json:"import_path"`
	}
	if json.Unmarshal(body, &config) != nil || json.Unmarshal(config.Applications[0], &entry) != nil {
		w.t.Fatalf("Ray was sent %s", body)
	}
	module := strings.TrimSuffix(entry.Path, ":app")
	if module == refusedModule || c.refusesAll {
		return false
	}
	c.scaling, c.trigger = c.module == module && c.status == ray.AppRunning, ""
	c.proxyPort = cmp.Or(c.proxyPort, config.HTTP.Port, 8000)
	c.module, c.entry, c.capacity, c.status, c.building = module, config.Applications[0], config.Capacity,
		ray.AppDeploying, 3
	c.replicas, c.deploys = min(c.replicas, c.size()), append(c.deploys, module)
	w.note("%s is sent %s at %d%%", c.object.Name, module, c.size())
	return true
}

func (c *simCluster) size() int32 {
	if c.capacity == nil {
		return fullPercent
	}
	return int32(*c.capacity)
}

func (c *simCluster) finishDeploy() {
	switch {
	case c.module == failingModule && c.size() > 0 && c.scaling:
		c.status, c.trigger, c.replicas = ray.AppUnhealthy, ray.TriggerStartupFailed, 0
	case c.module == failingModule && c.size() > 0:
		c.status, c.trigger, c.replicas = ray.AppDeployFailed, ray.TriggerStartupFailed, 0
	case c.module == idleModule:
		c.status, c.replicas = ray.AppRunning, 0
	case c.module != hangingModule:
		c.status, c.replicas = ray.AppRunning, c.size()
	}
}
