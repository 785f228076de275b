package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	_ "gocloud.dev/blob/memblob"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/server/store"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// The store's codecs make their channels at first use, which must not be in a bubble of synctest.
	ctx, name := context.Background(), store.UsagePage{Tenant: store.Tenant{Namespace: "a", UID: "b"}}
	bucket, _ := store.OpenBucket(ctx, "mem://")
	stored, _ := store.Open(ctx, bucket)
	_ = stored.PutUsage(ctx, name, page{})
	_ = stored.ReadUsage(ctx, stored.UsagePages(name.Tenant)[0], &page{})
	m.Run()
}

// world is Kubernetes and a volume, on which servers are started and killed.
type world struct {
	cache.Informers
	client.Reader
	t       *testing.T
	options Options
	volume  string

	mu      sync.Mutex
	made    int
	objects map[types.UID]client.Object
	// lives counts how often a namespace has been made again.
	lives    map[string]int
	handlers map[string]toolscache.ResourceEventHandler
	ledger   *Ledger
	cancel   func()
}

// inWorld runs a test on a fake clock, which begins at a midnight in UTC, with a server that has started.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, options: Options{RetentionDays: 400}, volume: filepath.Join(t.TempDir(), "volume"),
			objects: map[types.UID]client.Object{}, lives: map[string]int{},
		}
		w.start()
		defer w.kill()
		test(t, w)
	})
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) start() {
	ctx, cancel := context.WithCancel(w.t.Context())
	ledger := New(w.options, w, NewWitness(w))
	w.mu.Lock()
	w.ledger, w.cancel, w.handlers = ledger, cancel, map[string]toolscache.ResourceEventHandler{}
	w.mu.Unlock()
	go ledger.Watch(ctx, w)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			if stored, err := w.openStore(ctx); err == nil {
				// These limits would leave nothing of history.
				go stored.KeepTidy(ctx, store.Retention{MaxAge: time.Minute, MaxSize: 1})
				ledger.Keep(ctx, stored)
			}
			if ctx.Err() != nil {
				return
			}
		}
	}()
	synctest.Wait()
}

func (w *world) openStore(ctx context.Context) (*store.Store, error) {
	if info, err := os.Stat(w.volume); err == nil && !info.IsDir() {
		return nil, os.ErrInvalid
	}
	bucket, err := store.OpenBucket(ctx, "file://"+w.volume)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, bucket)
}

// kill gives the server no time to store anything.
func (w *world) kill() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel()
	w.ledger, w.handlers = nil, nil
}

func (w *world) cutOffStore() (mend func()) {
	synctest.Wait()
	w.must(os.Rename(w.volume, w.volume+".away"))
	w.must(os.WriteFile(w.volume, nil, 0o600))
	return func() {
		synctest.Wait()
		w.must(os.Remove(w.volume))
		w.must(os.Rename(w.volume+".away", w.volume))
	}
}

func (w *world) pages() []string {
	synctest.Wait()
	paths, err := filepath.Glob(filepath.Join(w.volume, "v1/*/*/usage/*"))
	w.must(err)
	return paths
}

func (w *world) Of(_ context.Context, object metav1.Object, _ time.Time) (store.Tenant, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	namespace := object.GetNamespace()
	return store.Tenant{Namespace: namespace, UID: types.UID(fmt.Sprint("life-", w.lives[namespace]))}, nil
}

func (w *world) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for uid, object := range w.objects {
		if client.ObjectKeyFromObject(object) == key && kindOf(object) == into.GetObjectKind().GroupVersionKind().Kind {
			into.SetUID(uid)
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

type informer struct {
	cache.Informer
	toolscache.ResourceEventHandlerRegistration
	world *world
	kind  string
}

func (w *world) GetInformer(
	_ context.Context, kind client.Object, _ ...cache.InformerGetOption,
) (cache.Informer, error) {
	return &informer{world: w, kind: fmt.Sprintf("%T", kind)}, nil
}

func (*informer) HasSynced() bool                          { return true }
func (*informer) HasSyncedChecker() toolscache.DoneChecker { return nil }

func (i *informer) AddEventHandler(
	handler toolscache.ResourceEventHandler,
) (toolscache.ResourceEventHandlerRegistration, error) {
	i.world.mu.Lock()
	defer i.world.mu.Unlock()
	i.world.handlers[i.kind] = handler
	for _, object := range i.world.objects {
		if fmt.Sprintf("%T", object) == i.kind {
			handler.OnAdd(object, true)
		}
	}
	return i, nil
}

// put stores a copy of an object as the server's cache would have it.
func (w *world) put(object client.Object) {
	object = object.DeepCopyObject().(client.Object)
	for _, options := range record.CacheOptions(nil, nil).ByObject {
		_, _ = options.Transform(object) // It strips pods in place.
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	old, handler := w.objects[object.GetUID()], w.handlers[fmt.Sprintf("%T", object)]
	switch w.objects[object.GetUID()] = object; {
	case handler == nil:
	case old == nil:
		handler.OnAdd(object, false)
	default:
		handler.OnUpdate(old, object)
	}
}

func (w *world) delete(objects ...client.Object) {
	for _, object := range objects {
		object.SetDeletionTimestamp(new(metav1.Now()))
		w.put(object)
		w.hide(object)
	}
}

// hide takes an object out of the watch.
func (w *world) hide(object client.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if handler := w.handlers[fmt.Sprintf("%T", object)]; handler != nil {
		handler.OnDelete(w.objects[object.GetUID()])
	}
	delete(w.objects, object.GetUID())
}

// meta is that of a new object, which its owner controls.
func (w *world) meta(namespace, name string, owner client.Object) metav1.ObjectMeta {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.made++
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(fmt.Sprint("uid-", w.made)), OwnerReferences: ownedBy(owner),
		CreationTimestamp: metav1.Now(),
	}
}

func ownedBy(owner client.Object) []metav1.OwnerReference {
	if owner == nil {
		return nil
	}
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, rayv1.GroupVersion.WithKind(kindOf(owner)))}
}

// review sends one to the witness, and reports whether that was there.
func (w *world) review(user string, object client.Object, dryRun bool) bool {
	w.mu.Lock()
	ledger := w.ledger
	w.mu.Unlock()
	if ledger == nil {
		return false
	}
	body, _ := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		UID: "request", Kind: metav1.GroupVersionKind{Kind: kindOf(object)}, Namespace: object.GetNamespace(),
		Operation: admissionv1.Create, UserInfo: authenticationv1.UserInfo{Username: user}, DryRun: &dryRun,
		Object: runtime.RawExtension{Object: object},
	}})
	reply := httptest.NewRecorder()
	ledger.witness.ServeHTTP(reply, httptest.NewRequestWithContext(
		w.t.Context(), http.MethodPost, WitnessPath, bytes.NewReader(body)))
	if !strings.Contains(reply.Body.String(), `"response":{"uid":"request","allowed":true}`) {
		w.t.Errorf("the witness answers %s", reply.Body)
	}
	return true
}

// create returns the user, or "" if no server could hear of them.
func (w *world) create(user string, object client.Object) string {
	if !w.review(user, object, false) {
		user = ""
	}
	w.put(object)
	return user
}

// size is a pod's CPUs, GiB and GPUs.
type size [3]int64

func (s size) resources() corev1.ResourceList {
	return corev1.ResourceList{
		"cpu": *resource.NewQuantity(s[0], ""), "memory": *resource.NewQuantity(s[1]<<30, ""),
		"nvidia.com/gpu": *resource.NewQuantity(s[2], ""),
	}
}

func (w *world) pendingPod(cluster *rayv1.RayCluster, s size) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: w.meta(cluster.Namespace, "pod", cluster)}
	pod.Spec.Containers = []corev1.Container{
		{Name: "ray", Resources: corev1.ResourceRequirements{Limits: s.resources()}},
	}
	w.put(pod)
	return pod
}

func (w *world) bind(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeName = "node"
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
	}
	w.put(pod)
	return pod
}

func (w *world) pod(cluster *rayv1.RayCluster, s size) *corev1.Pod {
	return w.bind(w.pendingPod(cluster, s))
}

func (w *world) finishPod(pod *corev1.Pod) {
	pod.Status.Phase = corev1.PodFailed
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.Now()}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "ray", State: ended}}
	w.put(pod)
}

// cluster creates one as a user.
func (w *world) cluster(namespace, name, user string) *rayv1.RayCluster {
	cluster := &rayv1.RayCluster{ObjectMeta: w.meta(namespace, name, nil)}
	w.create(user, cluster)
	return cluster
}

// startJob names a job's cluster, and creates it, as the operator does.
func (w *world) startJob(job *rayv1.RayJob) *rayv1.RayCluster {
	cluster := &rayv1.RayCluster{ObjectMeta: w.meta(job.Namespace, job.Name+"-cluster", job)}
	job.Status.RayClusterName, job.Status.StartTime = cluster.Name, new(metav1.Now())
	w.put(job)
	w.put(cluster)
	return cluster
}

func (w *world) runJob(job *rayv1.RayJob, total size) {
	desired, status := total.resources(), &job.Status.RayClusterStatus
	status.DesiredCPU, status.DesiredMemory = desired["cpu"], desired["memory"]
	status.DesiredGPU = desired["nvidia.com/gpu"]
	job.Status.RayJobInfo.StartTime = new(metav1.Now())
	w.put(job)
}

func (w *world) finishJob(job *rayv1.RayJob) {
	job.Status.JobDeploymentStatus, job.Status.EndTime = rayv1.JobDeploymentStatusComplete, new(metav1.Now())
	w.put(job)
}

// report is up to now, which it waits to have counted.
func (w *world) report(query usage.Query) usage.Report {
	w.t.Helper()
	if query.To.IsZero() {
		query.To = time.Now()
	}
	time.Sleep(2 * tick)
	tenants, err := w.ledger.Tenants(w.t.Context(), query.Namespace)
	w.must(err)
	report, err := w.ledger.Report(w.t.Context(), tenants, query)
	w.must(err)
	return report
}
