package certificate

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// period bounds how long an object that was replaced stays without the CA.
	period = 10 * time.Second
	// timeout bounds each step, so that the server starts while the API server hangs.
	timeout = 5 * time.Second

	caCertificate, caKey = "ca.crt", "ca.key"
)

// keeper renews the certificates, and keeps the CA in the objects that the chart makes without it.
type keeper struct {
	kube     client.Client
	names    Names
	witness  string
	served   *atomic.Pointer[issued]
	ca       authority
	troubles troubles
}

func (k *keeper) keep(ctx context.Context) {
	for sleep.For(ctx, period) == nil {
		if err := k.refresh(ctx, time.Now()); err != nil {
			slog.Error("Cannot renew the server's certificate", "error", err)
		}
	}
}

func (k *keeper) refresh(ctx context.Context, now time.Time) (err error) {
	if k.ca.key == nil {
		if k.ca, err = newAuthority(k.names, now); err != nil {
			return fmt.Errorf("make a CA: %w", err)
		}
	}
	k.try(ctx, "Cannot keep the CA in its Secret, so clients may need a new copy after each restart", k.store)
	served := k.served.Load()
	if served == nil || !bytes.Equal(served.certificate, k.ca.certificate) || now.Sub(served.at) > renewAfter {
		if served, err = k.ca.issue(k.names, now); err != nil {
			return fmt.Errorf("issue a certificate: %w", err)
		}
		k.served.Store(served)
	}
	k.try(ctx, "Cannot publish the CA in its ConfigMap", k.publish)
	if k.witness != "" {
		k.try(ctx, "Cannot give the CA to the webhook, so usage may not know who creates objects", k.inject)
	}
	return nil
}

func (k *keeper) try(ctx context.Context, trouble string, step func(context.Context) error) {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	k.troubles.note(ctx, trouble, step(bounded))
}

// troubles has the last error of each step that is repeated.
type troubles map[string]string

// note logs an error when it is new.
func (t troubles) note(ctx context.Context, trouble string, err error) {
	switch {
	case err == nil:
		delete(t, trouble)
	case ctx.Err() == nil && err.Error() != t[trouble]:
		t[trouble] = err.Error()
		slog.Warn(trouble, "error", err)
	}
}

func (k *keeper) object(suffix string) client.ObjectKey {
	return client.ObjectKey{Namespace: k.names.Namespace, Name: k.names.Service + suffix}
}

// store takes the Secret's CA. An empty Secret, new or replaced by an upgrade, gets the one in use.
func (k *keeper) store(ctx context.Context) (err error) {
	var secret corev1.Secret
	if err := k.kube.Get(ctx, k.object("-tls"), &secret); err != nil {
		return err
	}
	if len(secret.Data) > 0 {
		stored := authority{secret.Data[caCertificate], secret.Data[caKey]}
		if bytes.Equal(stored.certificate, k.ca.certificate) {
			return nil
		}
		if stored, err = stored.fitted(k.names, time.Now()); err != nil {
			return fmt.Errorf("%s and %s of the Secret %s: %w", caCertificate, caKey, secret.Name, err)
		}
		k.ca = stored
		if bytes.Equal(secret.Data[caCertificate], k.ca.certificate) {
			return nil
		}
	}
	secret.Data = map[string][]byte{caCertificate: k.ca.certificate, caKey: k.ca.key}
	return k.kube.Update(ctx, &secret)
}

func (k *keeper) publish(ctx context.Context) error {
	var published corev1.ConfigMap
	err := k.kube.Get(ctx, k.object("-ca"), &published)
	if err != nil || published.Data[caCertificate] == string(k.ca.certificate) {
		return err
	}
	published.Data = map[string]string{caCertificate: string(k.ca.certificate)}
	return k.kube.Update(ctx, &published)
}

// inject patches, as an update would drop the fields of a newer Kubernetes, which the chart's policy refuses.
func (k *keeper) inject(ctx context.Context) error {
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := k.kube.Get(ctx, client.ObjectKey{Name: k.witness}, &configuration); err != nil {
		return err
	}
	before, stale := configuration.DeepCopy(), false
	for i := range configuration.Webhooks {
		config := &configuration.Webhooks[i].ClientConfig
		stale = stale || !bytes.Equal(config.CABundle, k.ca.certificate)
		config.CABundle = k.ca.certificate
	}
	if !stale {
		return nil
	}
	return k.kube.Patch(ctx, &configuration, client.StrategicMergeFrom(before))
}
