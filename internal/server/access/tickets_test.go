package access

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

var errByPolicy = &apierrors.StatusError{ErrStatus: metav1.Status{
	Reason: metav1.StatusReasonInvalid, Message: "ValidatingAdmissionPolicy 'tickets' denied request",
}}

// ticketAPI is an API server that has only Tickets.
type ticketAPI struct {
	client.Client
	created map[string]time.Time
	// refusal is its answer to a forged one.
	refusal error
}

func (a *ticketAPI) issue(secret string) { a.created[v1alpha1.TicketName(secret)] = time.Now() }

func (a *ticketAPI) Create(context.Context, client.Object, ...client.CreateOption) error {
	return a.refusal
}

func (a *ticketAPI) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	created, found := a.created[key.Name]
	if !found {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	into.SetName(key.Name)
	into.SetCreationTimestamp(metav1.NewTime(created))
	return nil
}

func (a *ticketAPI) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	list := into.(*metav1.PartialObjectMetadataList)
	for name, created := range a.created {
		list.Items = append(list.Items, metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(created)},
		})
	}
	return nil
}

func (a *ticketAPI) Delete(_ context.Context, ticket client.Object, _ ...client.DeleteOption) error {
	delete(a.created, ticket.GetName())
	return nil
}

func startTickets(t *testing.T) (*ticketAPI, *Tickets) {
	t.Helper()
	api := &ticketAPI{created: map[string]time.Time{}, refusal: errByPolicy}
	tickets := NewTickets(api, "system")
	if err := tickets.sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	return api, tickets
}

func TestATicketExpiresByItsCreationWheneverItIsFirstShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, tickets := startTickets(t)
		api.issue("shown")
		api.issue("kept")
		time.Sleep(v1alpha1.TicketLifetime - time.Second)
		if _, err := tickets.Caller(t.Context(), "shown"); err != nil {
			t.Errorf("in its last second: %v", err)
		}
		time.Sleep(2 * time.Second)
		for _, secret := range []string{"shown", "kept"} {
			if _, err := tickets.Caller(t.Context(), secret); !apierrors.IsUnauthorized(err) {
				t.Errorf("%s: want Unauthorized, got %v", secret, err)
			}
		}
	})
}

func TestASweepDeletesOnlyExpiredTickets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, tickets := startTickets(t)
		api.issue("old")
		time.Sleep(v1alpha1.TicketLifetime + time.Second)
		api.issue("new")
		err := tickets.sweep(t.Context())
		if _, kept := api.created[v1alpha1.TicketName("new")]; err != nil || !kept || len(api.created) != 1 {
			t.Errorf("%v are left: %v", api.created, err)
		}
	})
}

func TestOnlyThePolicysRefusalOfAForgeryProvesATicket(t *testing.T) {
	for _, refusal := range []error{
		nil, apierrors.NewInvalid(schema.GroupKind{}, "by-the-schema", nil),
		apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("by a quota")),
	} {
		api, tickets := startTickets(t)
		api.refusal = refusal
		api.issue("secret")
		if caller, err := tickets.Caller(t.Context(), "secret"); err == nil {
			t.Errorf("after %v, the ticket is that of %+v", refusal, caller)
		}
	}
}
