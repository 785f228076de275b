package ops_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
	"github.com/remora-ray/remora/test/fakeapi"
)

const namespace = "team"

var trainRef = view.Ref{Kind: view.Job, Namespace: namespace, Name: "train"}

// fixture is a client with a fake API server and fake heads, on a fake clock.
type fixture struct {
	*testing.T
	api    *fakeapi.Server
	client *ops.Client
	// heads has a *raytest.Pipe for the name of each head pod.
	heads sync.Map

	mu     sync.Mutex
	output strings.Builder
}

func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, api: fakeapi.Start(t)}
		var err error
		if f.client, err = ops.New(f.api.Config()); err != nil {
			t.Fatal(err)
		}
		f.client.DialPod = func(ctx context.Context, pod types.NamespacedName, _ int32) (net.Conn, error) {
			if head, found := f.heads.Load(pod.Name); found {
				return head.(*raytest.Pipe).Dial(ctx, "", "")
			}
			return nil, syscall.ECONNREFUSED
		}
		test(f)
	})
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func newJob(name string, state rayv1.JobDeploymentStatus) *rayv1.RayJob {
	return &rayv1.RayJob{ObjectMeta: named(name), Status: rayv1.RayJobStatus{JobDeploymentStatus: state}}
}

// startCluster stores a cluster with a token of its own, and serves its dashboard.
func (f *fixture) startCluster(name string) *raytest.Dashboard {
	token, pipe := "token-of-"+name, raytest.NewPipe()
	cluster := &rayv1.RayCluster{ObjectMeta: named(name)}
	cluster.Spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeToken, SecretName: &name}
	cluster.Status.Head.PodName = name + "-head"
	secret := &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{rayv1.AuthTokenKey: []byte(token)}}
	f.heads.Store(cluster.Status.Head.PodName, pipe)
	f.api.Put(cluster, secret)
	return raytest.Start(f, raytest.Options{Listener: pipe, Token: token})
}

// forbid takes rights from the user, each of them such as "watch rayjobs".
func (f *fixture) forbid(rights ...string) {
	f.api.Reject(func(request fakeapi.Request) error {
		if slices.Contains(rights, request.Verb+" "+request.Resource) {
			return fakeapi.Forbidden(request)
		}
		return nil
	})
}

// start runs a call in the background until it has to wait.
func (f *fixture) start(call func(context.Context) error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call(f.Context()) }()
	synctest.Wait()
	return result
}

// advance moves the fake clock on, and lets all that is due happen.
func advance(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// resultOf returns what a call that was started has returned by now.
func (f *fixture) resultOf(result <-chan error) error {
	f.Helper()
	synctest.Wait()
	if len(result) == 0 {
		f.Fatal("the call has not returned")
	}
	return <-result
}

func (f *fixture) Write(text []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.output.Write(text)
}

func (f *fixture) println(text string) { _, _ = f.Write([]byte(text + "\n")) }

// wantLines compares what has been written since its last call.
func (f *fixture) wantLines(want ...string) {
	f.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if diff := cmp.Diff(strings.Join(append(want, ""), "\n"), f.output.String()); diff != "" {
		f.Error(diff)
	}
	f.output.Reset()
}

func (f *fixture) wantError(err error, text string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.Errorf("got the error %v, want %q", err, text)
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}
