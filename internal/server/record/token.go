package record

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

// tokenRereadInterval limits how often a Secret is read while Ray refuses what it held.
const tokenRereadInterval = 10 * time.Second

// token is a cluster's, as last read.
type token struct {
	mu     sync.Mutex
	source rayspec.TokenSource
	value  string
	readAt time.Time
	// refused says that it is to be read again.
	refused bool
}

// readToken gives "" if there is none to be had. Ray then says whether that will do.
func (c *cluster) readToken(ctx context.Context) (string, error) {
	t, source := &c.token, rayspec.TokenSourceOf(c.latest())
	t.mu.Lock()
	defer t.mu.Unlock()
	if source == t.source && (!t.refused || time.Since(t.readAt) < tokenRereadInterval) {
		return t.value, nil
	}
	value, err := c.recorder.tokenFrom(ctx, c.namespace, source)
	// A deleted cluster's Secret may go before its pods.
	t.source, t.readAt, t.refused = source, time.Now(), err != nil
	if err == nil {
		t.value = value
		c.addSecrets(value)
	}
	return t.value, nil
}

func (o *Options) tokenFrom(ctx context.Context, namespace string, source rayspec.TokenSource) (string, error) {
	return source.Read(func(name string) (map[string][]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		secret, err := o.Core.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		return secret.Data, err
	})
}

func (t *token) markRefused() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refused = true
}
