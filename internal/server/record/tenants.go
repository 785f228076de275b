package record

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/lru"

	"github.com/remora-ray/remora/internal/server/store"
)

const (
	retryInterval = time.Second
	// apiTimeout bounds a call to the API server.
	apiTimeout = 15 * time.Second
)

// ErrNamespaceGone says that nobody is left to whom an object's history could belong.
var ErrNamespaceGone = errors.New("its namespace is gone")

// Tenants finds out which life of a namespace an object belongs to.
type Tenants struct {
	Core corev1client.NamespacesGetter

	mu    sync.Mutex
	known *lru.Cache
}

type namespaceLife struct {
	tenant          store.Tenant
	created, readAt time.Time
}

// Of takes an object that existed at seenAt. The namespace is its own if it was read after that, and is no
// younger than the object.
func (t *Tenants) Of(ctx context.Context, object metav1.Object, seenAt time.Time) (store.Tenant, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known == nil {
		t.known = lru.New(10_000)
	}
	cached, _ := t.known.Get(object.GetNamespace())
	life, _ := cached.(namespaceLife)
	if life.readAt.Before(seenAt) {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		readAt := time.Now()
		namespace, err := t.Core.Namespaces().Get(ctx, object.GetNamespace(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return store.Tenant{}, ErrNamespaceGone
		}
		if err != nil {
			return store.Tenant{}, fmt.Errorf("read the namespace: %w", err)
		}
		tenant := store.Tenant{Namespace: namespace.Name, UID: namespace.UID}
		life = namespaceLife{tenant, namespace.CreationTimestamp.Time, readAt}
		t.known.Add(namespace.Name, life)
	}
	if life.created.After(object.GetCreationTimestamp().Time) {
		return store.Tenant{}, ErrNamespaceGone
	}
	return life.tenant, nil
}
