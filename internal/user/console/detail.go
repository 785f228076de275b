package console

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/user/view"
)

// maxListed is how many pods, jobs or events a page is sent.
const maxListed = 200

// A detail is the page of one object.
type detail struct {
	Row        row                `json:"row"`
	Advice     string             `json:"advice"`
	Warnings   []string           `json:"warnings,omitempty"`
	Facts      []fact             `json:"facts,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Actions    []button           `json:"actions"`
	Events     listing[eventRow]  `json:"events"`
	YAML       string             `json:"yaml"`
	Cluster    *clusterDetail     `json:"cluster,omitempty"`
	Attempts   []attempt          `json:"attempts,omitempty"`
	Service    *serviceDetail     `json:"service,omitempty"`
	Jobs       *listing[row]      `json:"jobs,omitempty"`
	Pool       *poolDetail        `json:"pool,omitempty"`
	// NoDashboards is as in Options, for a kind that could have one.
	NoDashboards string `json:"noDashboards,omitempty"`
}

// A detailUpdate with neither field says that the object does not exist.
type detailUpdate struct {
	Detail  *detail `json:"detail,omitempty"`
	Problem string  `json:"problem,omitempty"`
}

// A fact is a line of the page's side panel.
type fact struct {
	Label string       `json:"label"`
	Text  string       `json:"text,omitempty"`
	Code  bool         `json:"code,omitempty"`
	Time  *metav1.Time `json:"time,omitempty"`
	Link  *ref         `json:"link,omitempty"`
}

// addFacts adds those of the facts that have a value.
func (d *detail) addFacts(facts ...fact) {
	isEmpty := func(f fact) bool { return f.Text == "" && f.Time == nil && f.Link == nil }
	d.Facts = append(d.Facts, slices.DeleteFunc(facts, isEmpty)...)
}

type listing[T any] struct {
	Items   []T    `json:"items"`
	Total   int    `json:"total"`
	Loaded  bool   `json:"loaded"`
	Problem string `json:"problem,omitempty"`
}

func listingOf[T any](items []T, from Snapshot) listing[T] {
	return listing[T]{
		Items:   append([]T{}, items[:min(len(items), maxListed)]...),
		Total:   len(items),
		Loaded:  from.Loaded,
		Problem: explain(from.Err),
	}
}

// sendDetail sends an object's page whenever it differs from the last.
func (c *Console) sendDetail(ctx context.Context, r *http.Request, socket *websocket.Conn) error {
	target, err := refFromPath(r)
	if err != nil {
		return wsjson.Write(ctx, socket, detailUpdate{Problem: explain(err)})
	}
	var changes Notifier
	watch := func(kind view.Kind) func() Snapshot {
		return c.source.Watch(ctx, Selection{kind, target}, changes.Notify)
	}
	self, events, jobs := watch(target.Kind), watch(Events), unwatched
	var children func() Snapshot
	switch target.Kind {
	case view.Cluster:
		children = watch(Pods)
	case view.CronJob:
		children = watch(view.Job)
	case view.Pool:
		children, jobs = watch(view.Cluster), watch(view.Job)
	}

	rights := c.newRightsCache(ctx, changes.Notify)
	used := usedCluster{source: c.source, changed: changes.Notify, latest: unwatched, stop: func() {}}
	var sent []byte
	return changes.OnChange(ctx, func() error {
		own := self()
		update := detailUpdate{Problem: explain(own.Err)}
		if object := own.single(); object != nil {
			cluster := used.sync(ctx, object)
			related := cluster
			if children != nil {
				related = children()
			}
			update.Detail = describe(object, related, jobs(), events())
			update.Detail.disableDashboard(c.options.NoDashboards)
			rights.restrict(ctx, object, cluster.single(), update.Detail.Actions)
		}
		message, err := json.Marshal(update)
		if err != nil || !own.Loaded || bytes.Equal(message, sent) {
			return err
		}
		sent = message
		return socket.Write(ctx, websocket.MessageText, message)
	})
}

// describe makes an object's page. Related are a cluster's pods, a cron job's jobs, a pool's clusters,
// or else the cluster in use. Only a pool has jobs.
func describe(object client.Object, related, jobs, events Snapshot) *detail {
	d := &detail{
		Row: rowOf(object), Actions: buttonsFor(object), Events: eventsOf(object, events), YAML: yamlOf(object),
	}
	inspection := view.NewInspection(object, related.list())
	diagnosis := inspection.Diagnose(time.Now())
	d.Row.Cause, d.Advice = diagnosis.Cause, diagnosis.Advice
	switch object := object.(type) {
	case *rayv1.RayCluster:
		d.describeCluster(object, inspection.Clusters[0].Pods, related)
		if view.ClaimedBy(object) != "" { // Otherwise the pool is its owner, and shown as that.
			d.addFacts(poolFact(object.Namespace, view.Summarize(object).Pool))
		}
	case *rayv1.RayJob:
		d.describeJob(object, related)
		d.restrictDashboard(related)
	case *rayv1.RayService:
		d.describeService(object)
		d.restrictDashboard(related)
	case *rayv1.RayCronJob:
		d.describeCronJob(object, related)
	case *v1alpha1.RayClusterPool:
		d.describePool(object, related, jobs)
	}
	if diagnosis.Earlier != "" {
		d.Warnings = append([]string{diagnosis.Earlier}, d.Warnings...)
	}
	return d
}
