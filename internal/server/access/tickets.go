// Package access finds out who a caller is, and asks Kubernetes what they may read.
package access

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	maxSessions   = 10_000
	sweepInterval = 30 * time.Second
	apiTimeout    = 15 * time.Second
)

var errNoTicket = apierrors.NewUnauthorized("the request has no valid ticket")

// Tickets turns the secrets of Tickets into callers.
type Tickets struct {
	kube      client.Client
	namespace string

	sessions  *cache.LRUExpireCache
	redeeming singleflight.Group

	mu sync.Mutex
	// guardedSince is when the API server was first seen to refuse a forged Ticket, and has since.
	guardedSince time.Time
}

// NewTickets accepts those of the server's own namespace.
func NewTickets(kube client.Client, namespace string) *Tickets {
	return &Tickets{kube: kube, namespace: namespace, sessions: cache.NewLRUExpireCache(maxSessions)}
}

// Caller returns the holder of a secret.
func (t *Tickets) Caller(ctx context.Context, secret string) (*Caller, error) {
	if secret == "" {
		return nil, errNoTicket
	}
	name := v1alpha1.TicketName(secret)
	caller, err, _ := t.redeeming.Do(name, func() (any, error) {
		if caller, found := t.sessions.Get(name); found {
			return caller, nil
		}
		// Others may be waiting for the same ticket.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
		defer cancel()
		return t.redeem(ctx, name)
	})
	if err != nil {
		return nil, err
	}
	return caller.(*Caller), nil
}

func (t *Tickets) redeem(ctx context.Context, name string) (*Caller, error) {
	var ticket v1alpha1.Ticket
	err := t.kube.Get(ctx, client.ObjectKey{Namespace: t.namespace, Name: name}, &ticket)
	if apierrors.IsNotFound(err) {
		return nil, errNoTicket
	}
	if err != nil {
		return nil, fmt.Errorf("read the ticket: %v", err) //nolint:errorlint // Its status is not the caller's.
	}
	_ = t.kube.Delete(ctx, &ticket) // Or else Sweep does.
	guardedSince, err := t.checkGuard(ctx)
	if err != nil {
		return nil, err
	}
	left := v1alpha1.TicketLifetime - time.Since(ticket.CreationTimestamp.Time)
	if left <= 0 || ticket.CreationTimestamp.Time.Before(guardedSince) {
		return nil, errNoTicket
	}
	caller := &Caller{UserInfo: ticket.User, ID: name}
	t.sessions.Add(name, caller, min(left, v1alpha1.TicketLifetime))
	return caller, nil
}

// checkGuard tries to forge a Ticket. One proves nothing unless the admission policy refuses that.
func (t *Tickets) checkGuard(ctx context.Context) (since time.Time, _ error) {
	start := time.Now().Truncate(time.Second)
	err := t.kube.Create(ctx, &v1alpha1.Ticket{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: v1alpha1.TicketName(rand.Text())},
		User:       authenticationv1.UserInfo{Username: "someone-else"},
	}, client.DryRunAll)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil:
		t.guardedSince = time.Time{}
		return since, apierrors.NewServiceUnavailable(
			"tickets can be forged, as the chart's ValidatingAdmissionPolicy is not in force, so none is accepted")
	case !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy"):
		return since, fmt.Errorf("check the policy on tickets: %v", err) //nolint:errorlint // As in redeem.
	case t.guardedSince.IsZero():
		t.guardedSince = start
	}
	return t.guardedSince, nil
}

// Sweep deletes expired Tickets that nobody has shown, and watches the policy, until ctx ends.
func (t *Tickets) Sweep(ctx context.Context) {
	for problem, pause := "", time.Duration(0); sleep.For(ctx, pause) == nil; pause = sweepInterval {
		err := t.sweep(ctx)
		if err != nil && err.Error() != problem && ctx.Err() == nil {
			slog.Warn("History cannot be read", "error", err)
		}
		problem = fmt.Sprint(err)
	}
}

func (t *Tickets) sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sweepInterval)
	defer cancel()
	_, guardErr := t.checkGuard(ctx)
	tickets := &metav1.PartialObjectMetadataList{}
	tickets.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("TicketList"))
	if err := t.kube.List(ctx, tickets, client.InNamespace(t.namespace), client.Limit(maxSessions)); err != nil {
		return fmt.Errorf("list tickets, whose CRD `remora crds --apply` adds: %w", err)
	}
	for _, ticket := range tickets.Items {
		if time.Since(ticket.CreationTimestamp.Time) > v1alpha1.TicketLifetime {
			expired := &v1alpha1.Ticket{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: ticket.Name}}
			_ = t.kube.Delete(ctx, expired) // The next sweep tries again.
		}
	}
	return guardErr
}
