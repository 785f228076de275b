package integration

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

// packageHead is a dashboard that only takes packages, and asks for its cluster's token.
type packageHead struct {
	token string

	mu       sync.Mutex
	received map[string][][]byte
}

func (h *packageHead) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	content, err := io.ReadAll(r.Body)
	name, isPackage := strings.CutPrefix(r.URL.Path, "/api/packages/gcs/")
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case r.Header.Get(ray.TokenHeader) != "Bearer "+h.token:
		w.WriteHeader(http.StatusUnauthorized)
	case !isPackage || err != nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.Method == http.MethodPut:
		h.received[name] = append(h.received[name], content)
	case h.received[name] == nil:
		w.WriteHeader(http.StatusNotFound)
	}
}

// jobWithPackages creates a job that is not recorded. Its head runs but is not ready, so the operator waits.
func (r *recording) jobWithPackages(name string, refs ...string) (model.Delivery, *packageHead) {
	r.T.Helper()
	r.Apply(strings.Replace(jobManifest("submissionMode: HTTPMode"), "{name: train}",
		"{name: "+name+`, annotations: {remora.ray.io/record: "false", `+
			rayv1.AnnotationPackages+`: "`+strings.Join(refs, ",")+`"}}`, 1))
	job := harness.Await(r.Namespace, name, "name a cluster", func(job *rayv1.RayJob) bool {
		return job.Status.RayClusterName != ""
	})
	cluster := job.Status.RayClusterName
	pod := r.RunPod(r.AwaitPods("ray.io/node-type=head,ray.io/cluster="+cluster, 1)[0].Name)
	token := harness.Get[corev1.Secret](r.Namespace, cluster).Data[rayv1.AuthTokenKey]
	head := &packageHead{token: string(token), received: map[string][][]byte{}}
	r.serveAt(pod.Status.PodIP+":8265", head)
	return model.Delivery{Namespace: r.Name, Name: name, UID: job.UID}, head
}

func (r *recording) requireDelivery(delivery model.Delivery, want int) {
	r.T.Helper()
	body, _ := json.Marshal(delivery)
	if got := r.post(model.DeliverPath, body); got != want {
		r.T.Errorf("the delivery to %+v is answered with %d, want %d", delivery, got, want)
	}
}

func TestPackagesOutliveTheServerAndReachOnlyTheirOwnNamespace(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		other := NewEnv(t)
		r := startRecording(env, store, other.Name)
		editor, ctx := r.newReader(env, "editor", "edit"), t.Context()
		r.awaitRight(editor.user, "create", "ray.io", "rayjobs")
		first := make([]byte, 20<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(first)
		edited := slices.Insert(slices.Clone(first), 1<<20, 'x')
		_, err := editor.StorePackage(ctx, r.Name, "first.zip", first)
		r.Must(err)
		folder, err := editor.StorePackage(ctx, r.Name, "edited.zip", edited)
		if r.Must(err); folder.SentBytes == 0 || folder.SentBytes > 1<<20 {
			t.Errorf("an edit of one byte sent %d", folder.SentBytes)
		}
		const wheelName = "lib-1.0+cpu-py3-none-any.whl"
		wheel, err := editor.StorePackage(ctx, r.Name, wheelName, []byte("wheel"))
		r.Must(err)
		_, asViewer := r.viewer.StorePackage(ctx, r.Name, "a.zip", []byte("a"))
		if abroad := editor.HasPackages(ctx, other.Name, []string{wheel.Ref}); !apierrors.IsForbidden(abroad) ||
			!apierrors.IsForbidden(asViewer) {
			t.Errorf("a viewer gets %v, and an editor of another namespace %v", asViewer, abroad)
		}

		r.server.Kill()
		r.server.Start()
		r.server.AwaitRecording()
		r.Must(editor.HasPackages(ctx, r.Name, []string{wheel.Ref}))
		unknown := strings.Repeat("0", 64) + "/a.zip"
		if err := editor.HasPackages(ctx, r.Name, []string{unknown}); !apierrors.IsNotFound(err) {
			t.Errorf("a package that was never stored gives %v", err)
		}
		delivery, head := r.jobWithPackages("train", folder.Ref, wheel.Ref)
		var repeats sync.WaitGroup
		for range 5 {
			repeats.Go(func() { r.requireDelivery(delivery, http.StatusNoContent) })
		}
		repeats.Wait()
		head.mu.Lock()
		defer head.mu.Unlock()
		for name, want := range map[string][]byte{"edited.zip": edited, wheelName: []byte("wheel")} {
			if got := head.received[name]; len(got) != 1 || !bytes.Equal(got[0], want) {
				t.Errorf("Ray got %s %d times, or with other bytes", name, len(got))
			}
		}

		delivery.UID = "another"
		r.requireDelivery(delivery, http.StatusNotFound)
		abroad := &recording{Env: other, server: r.server}
		delivery, _ = abroad.jobWithPackages("train", wheel.Ref)
		abroad.requireDelivery(delivery, http.StatusGone)
	})
}
