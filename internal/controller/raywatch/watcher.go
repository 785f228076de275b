// Package raywatch makes every call to Ray on the operator's behalf, so that no reconciler waits
// for one. A reconciler declares what it wants for an object, reads the last answer, and is woken
// when the answer changes. Each thing watched has a goroutine of its own, so a cluster that hangs
// delays no other. The replies in memory are bounded, and the jobs of one head take turns.
//
// watcher.go has the methods that controllers call, and registry.go and watch.go run the watches. Each kind
// of watch has a file with its query and poller: job.go, serve.go, proxy.go, activity.go and access.go.
// prepare.go gets a submission's Secrets and packages ready, with secrets.go and deliver.go.
//
// The wants and answers, in package rayquery, are plain data.
// Their pointers and maps are shared: do not change them.
package raywatch

import (
	"cmp"
	"context"
	"net"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/apiproxy"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// Options configure a Watcher.
type Options struct {
	// Resolve returns the IP address and port of a cluster's dashboard. It is called for each new
	// connection of the direct route.
	Resolve func(context.Context, rayquery.Cluster) (string, error)
	// ReadToken returns a cluster's token.
	ReadToken func(context.Context, rayquery.Cluster) (string, error)
	// ReadSecret returns the data of a Secret that a job names.
	ReadSecret func(ctx context.Context, namespace, name string) (map[string][]byte, error)
	// IntakeURL is where the server takes requests to deliver packages, or empty if there is no server.
	IntakeURL string
	// APIServer, if set, carries every call through its proxy.
	APIServer *apiproxy.Proxy
	// Interval is the time between polls: 1 s by default, or 2 s through the API server.
	Interval time.Duration
	Timeouts ray.Timeouts
	// Fenced reports whether Ray may only be read, as another process may be leading.
	Fenced func() bool
	// Dial replaces the network's dialler on the direct route, and to the server.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// +kubebuilder:rbac:groups="",resources=services/proxy,verbs=get;create;update
// +kubebuilder:rbac:groups="",resources=pods/proxy,verbs=get

// Watcher is a manager runnable that works only on the leader. No method but Start blocks.
type Watcher struct {
	options Options

	started chan struct{}
	ctx     context.Context // set once started is closed
	running sync.RWMutex    // read-locked by each goroutine, so that Start can wait for them

	heads heads

	jobQueue, serviceQueue, clusterQueue waker

	jobs     *registry[rayquery.JobWant, rayquery.JobAnswer]
	serves   *registry[rayquery.ServeWant, rayquery.ServeAnswer]
	proxies  *registry[rayquery.ProxyWant, rayquery.ProxyAnswer]
	activity *registry[rayquery.ActivityWant, rayquery.ActivityAnswer]
	access   *registry[rayquery.AccessWant, rayquery.AccessAnswer]
}

// New returns a Watcher, which calls nothing until it is started.
func New(options Options) *Watcher {
	interval := time.Second
	if options.APIServer != nil {
		interval = 2 * time.Second
	}
	options.Interval = cmp.Or(options.Interval, interval)
	if options.Dial == nil {
		options.Dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	if options.Fenced == nil {
		options.Fenced = func() bool { return false }
	}
	w := &Watcher{options: options, started: make(chan struct{})}
	w.heads = heads{watcher: w, budget: ray.NewBudget(), byCluster: map[rayquery.Cluster]*head{}}
	w.jobQueue.urgent = true // A job that has ended, or could start, holds its cluster idle while it waits.
	w.jobs = newRegistry(w, &w.jobQueue, &jobQuery)
	w.serves = newRegistry(w, &w.serviceQueue, &serveQuery)
	w.proxies = newRegistry(w, &w.serviceQueue, &proxyQuery)
	w.activity = newRegistry(w, &w.clusterQueue, &activityQuery)
	w.access = newRegistry(w, &w.clusterQueue, &accessQuery)
	return w
}

// Start lets the watches run until ctx ends.
func (w *Watcher) Start(ctx context.Context) error {
	w.ctx = ctx
	close(w.started)
	<-ctx.Done()
	w.running.Lock()
	defer w.running.Unlock()
	return nil
}

// whileRunning runs work under the context of a started watcher, which waits for it to end.
func (w *Watcher) whileRunning(work func(context.Context)) {
	w.running.RLock()
	defer w.running.RUnlock()
	if w.ctx.Err() == nil {
		work(w.ctx)
	}
}

// NeedLeaderElection keeps a standby from calling Ray.
func (*Watcher) NeedLeaderElection() bool { return true }

// JobSource wakes the owner of a job whose answer has changed, ahead of jobs that have just arrived.
func (w *Watcher) JobSource() source.Source { return source.Func(w.jobQueue.attach) }

// WatchJob declares what the owner wants of its one job. With another cluster or ID, the watch starts afresh.
func (w *Watcher) WatchJob(owner types.NamespacedName, want rayquery.JobWant) {
	w.jobs.declare(owner, []rayquery.JobWant{want})
}

// Job returns the last answer about a job, which is zero if there is none yet.
func (w *Watcher) Job(owner types.NamespacedName, cluster types.UID, id string) rayquery.JobAnswer {
	return w.jobs.answer(owner, watchKey{cluster, id})
}

// ForgetJob ends the owner's watch.
func (w *Watcher) ForgetJob(owner types.NamespacedName) { w.jobs.declare(owner, nil) }

// ServiceSource wakes the owner of Serve applications or a Serve proxy whose answer has changed.
func (w *Watcher) ServiceSource() source.Source { return source.Func(w.serviceQueue.attach) }

// WatchServe declares all the clusters whose Serve the owner cares about.
func (w *Watcher) WatchServe(owner types.NamespacedName, wants ...rayquery.ServeWant) {
	w.serves.declare(owner, wants)
}

// Serve returns the last answer about a cluster's applications, which is zero if there is none yet.
func (w *Watcher) Serve(owner types.NamespacedName, cluster types.UID) rayquery.ServeAnswer {
	return w.serves.answer(owner, watchKey{uid: cluster})
}

// WatchProxies declares all the Serve proxies that the owner cares about.
func (w *Watcher) WatchProxies(owner types.NamespacedName, wants ...rayquery.ProxyWant) {
	w.proxies.declare(owner, wants)
}

// Proxy returns the last answer about a pod's Serve proxy, which is zero if there is none yet.
func (w *Watcher) Proxy(owner types.NamespacedName, pod types.UID) rayquery.ProxyAnswer {
	return w.proxies.answer(owner, watchKey{uid: pod})
}

// ForgetService ends the owner's watches of Serve and of proxies.
func (w *Watcher) ForgetService(owner types.NamespacedName) {
	w.serves.declare(owner, nil)
	w.proxies.declare(owner, nil)
}

// ClusterSource wakes a cluster whose activity has changed, or whose head has said if it needs a token.
func (w *Watcher) ClusterSource() source.Source { return source.Func(w.clusterQueue.attach) }

// WatchActivity declares that a cluster wants to know what uses it. Nil ends the watch.
func (w *Watcher) WatchActivity(owner types.NamespacedName, want *rayquery.ActivityWant) {
	w.activity.declareOptional(owner, want)
}

// Activity returns the last answer about a run of a cluster's head, which is zero if there is none yet.
func (w *Watcher) Activity(owner types.NamespacedName, cluster types.UID, head string) rayquery.ActivityAnswer {
	return w.activity.answer(owner, watchKey{cluster, head})
}

// WatchAccess declares that a cluster wants to know whether its head needs a token. Nil ends the watch.
func (w *Watcher) WatchAccess(owner types.NamespacedName, want *rayquery.AccessWant) {
	w.access.declareOptional(owner, want)
}

// Access returns that answer for a run of a cluster's head, which is zero if there is none yet.
func (w *Watcher) Access(owner types.NamespacedName, cluster types.UID, head string) rayquery.AccessAnswer {
	return w.access.answer(owner, watchKey{cluster, head})
}
