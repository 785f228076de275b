package ledger

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sync/semaphore"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/server/web"
)

// WitnessPath takes the API server's reviews of new objects, on the read port.
const WitnessPath = "/witness"

const (
	// A claim waits so long for its object, which a refused creation never makes.
	maxClaims, claimLifetime   = 10_000, 10 * time.Minute
	maxUserSize                = 512
	reviewTimeout, bodyTimeout = 15 * time.Second, 5 * time.Second
	// Senders share lanes by their address, so that a flood holds up few others. A lane has room for the largest
	// review, or for eight usual ones.
	lanes, laneSize, minWeight = 16, 4 << 20, laneSize / 8
)

var witnessed = map[string]schema.GroupVersion{
	rayv1.KindRayCluster: rayv1.GroupVersion, rayv1.KindRayJob: rayv1.GroupVersion,
	rayv1.KindRayService: rayv1.GroupVersion, rayv1.KindRayCronJob: rayv1.GroupVersion,
	v1alpha1.KindPool: v1alpha1.GroupVersion,
}

// creation has all that a claim is checked by. With less, a forger could pair a known UID with a free name.
type creation struct {
	kind, namespace, name string
	uid                   types.UID
}

// Witness is a webhook that hears who creates which object, and allows everything.
type Witness struct {
	live  client.Reader
	seed  maphash.Seed
	lanes [lanes]*semaphore.Weighted

	mu     sync.Mutex
	claims *cache.LRUExpireCache
}

// NewWitness takes a reader that has no cache.
func NewWitness(live client.Reader) *Witness {
	w := &Witness{live: live, seed: maphash.MakeSeed(), claims: cache.NewLRUExpireCache(maxClaims)}
	for i := range w.lanes {
		w.lanes[i] = semaphore.NewWeighted(laneSize)
	}
	return w
}

// review is what is read of an AdmissionReview.
type review struct {
	Request struct {
		UID       types.UID
		Kind      struct{ Kind string }
		Namespace string
		Operation admissionv1.Operation
		DryRun    bool
		UserInfo  struct{ Username string }
		Object    struct {
			Metadata struct {
				Name string
				UID  types.UID
			}
		}
	}
}

func (w *Witness) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	// Any reader of history could else fill the API server's own lane, through its proxy.
	if request.Header.Get("X-Forwarded-Uri") != "" {
		web.WriteError(reply, apierrors.NewBadRequest("reviews are not taken through a proxy"))
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), reviewTimeout)
	defer cancel()
	size := request.ContentLength
	if size < 0 || size > laneSize {
		size = laneSize
	}
	sender, _, _ := net.SplitHostPort(request.RemoteAddr)
	lane, weight := w.lanes[maphash.String(w.seed, sender)%lanes], max(size, minWeight)
	if lane.Acquire(ctx, weight) != nil {
		web.WriteError(reply, apierrors.NewTooManyRequests("too many reviews are open", 1))
		return
	}
	defer lane.Release(weight)
	_ = http.NewResponseController(reply).SetReadDeadline(time.Now().Add(bodyTimeout))
	var heard review
	if err := json.NewDecoder(io.LimitReader(request.Body, size)).Decode(&heard); err != nil {
		web.WriteError(reply, apierrors.NewBadRequest("the review cannot be read"))
		return
	}
	w.hear(ctx, &heard)
	reply.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(reply).Encode(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: &admissionv1.AdmissionResponse{UID: heard.Request.UID, Allowed: true},
	})
}

// hear believes a review whose object does not exist yet, as until then only the API server knows its UID.
func (w *Witness) hear(ctx context.Context, heard *review) {
	request := &heard.Request
	made := creation{request.Kind.Kind, request.Namespace, request.Object.Metadata.Name, request.Object.Metadata.UID}
	user := request.UserInfo.Username
	version, known := witnessed[made.kind]
	if !known || request.Operation != admissionv1.Create || request.DryRun ||
		len(user) > maxUserSize || !isText(user) || len(made.uid) > longestUID ||
		len(validation.IsDNS1123Label(made.namespace)) > 0 || len(validation.IsDNS1123Subdomain(made.name)) > 0 {
		return
	}
	stored := &metav1.PartialObjectMetadata{}
	stored.SetGroupVersionKind(version.WithKind(made.kind))
	err := w.live.Get(ctx, client.ObjectKey{Namespace: made.namespace, Name: made.name}, stored)
	if client.IgnoreNotFound(err) != nil || stored.UID == made.uid {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, claimed := w.claims.Get(made); !claimed {
		w.claims.Add(made, user, claimLifetime)
	}
}

// creatorOf is asked once, when an object is first seen. A review that comes after its deletion changes nothing.
func (w *Witness) creatorOf(made creation) string {
	user, _ := w.claims.Get(made)
	w.claims.Remove(made)
	name, _ := user.(string)
	return name
}

func isText(text string) bool { return !strings.ContainsFunc(text, unicode.IsControl) }
