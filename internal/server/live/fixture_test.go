package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// world is a Live and the API server's authorizer. A right is "USER VERB RESOURCE NAMESPACE", and * is all.
type world struct {
	*Live
	t *testing.T

	mu      sync.Mutex
	granted map[string]bool
	asked   int
	down    bool
}

func inWorld(t *testing.T, test func(*world), watched ...string) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, granted: map[string]bool{}}
		w.Live = New(access.NewRights(reviewer{world: w}), watched)
		for _, kind := range append([]view.Kind{console.Pods, console.Events}, view.Kinds...) {
			w.settle(kind, nil)
		}
		test(w)
	})
}

type reviewer struct {
	client.WithWatch
	world *world
	user  string
}

func (r reviewer) Create(_ context.Context, review client.Object, _ ...client.CreateOption) (err error) {
	switch review := review.(type) {
	case *authorizationv1.SubjectAccessReview:
		review.Status.Allowed, err = r.world.allows(review.Spec.User, review.Spec.ResourceAttributes)
	case *authorizationv1.SelfSubjectAccessReview:
		review.Status.Allowed, err = r.world.allows(r.user, review.Spec.ResourceAttributes)
	}
	return err
}

func (w *world) allows(user string, asked *authorizationv1.ResourceAttributes) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked++; w.down {
		return false, errors.New("connection refused")
	}
	right := strings.Join([]string{user, asked.Verb, asked.Resource}, " ")
	return w.granted[right+" *"] || w.granted[right+" "+asked.Namespace], nil
}

func (w *world) edit(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) grant(right string)    { w.edit(func() { w.granted[right] = true }) }
func (w *world) withdraw(right string) { w.edit(func() { delete(w.granted, right) }) }

func (w *world) takeAsked() (count int) {
	w.edit(func() { count, w.asked = w.asked, 0 })
	return count
}

func (w *world) as(user string) context.Context {
	return access.WithCaller(w.t.Context(), &access.Caller{
		UserInfo: authenticationv1.UserInfo{Username: user}, ID: user,
		Client: &ops.Client{Kube: reviewer{world: w, user: user}},
	})
}

func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func metaOf(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(namespace + "/" + name)}
}

func job(namespace, name, cause string) *rayv1.RayJob {
	return &rayv1.RayJob{ObjectMeta: metaOf(namespace, name), Status: rayv1.RayJobStatus{Cause: cause}}
}

// page does with an overview's messages what fleet.js does.
type page struct {
	t *testing.T

	mu       sync.Mutex
	rows     map[string]string
	messages []console.FleetUpdate
}

func (w *world) open(user string) *page {
	p := &page{t: w.t, rows: map[string]string{}}
	go func() { _ = w.Fleet(w.as(user), p.apply) }()
	return p
}

func (p *page) apply(update console.FleetUpdate) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.messages = append(p.messages, update)
	for _, gone := range update.Gone {
		delete(p.rows, gone.Namespace+"/"+gone.Name)
	}
	for _, encoded := range update.Rows {
		var row struct{ Namespace, Name, Cause string }
		if err := json.Unmarshal(encoded, &row); err != nil {
			return err
		}
		p.rows[row.Namespace+"/"+row.Name] = row.Cause
	}
	return nil
}

// take returns the messages since it was last called.
func (p *page) take() (messages []console.FleetUpdate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	messages, p.messages = p.messages, nil
	return messages
}

// want takes rows as NAMESPACE/NAME=CAUSE.
func (p *page) want(rows ...string) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	var got []string
	for _, name := range slices.Sorted(maps.Keys(p.rows)) {
		got = append(got, fmt.Sprint(name, "=", p.rows[name]))
	}
	if !slices.Equal(got, rows) {
		p.t.Errorf("the page has %q, want %q", got, rows)
	}
}
