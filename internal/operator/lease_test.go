package operator

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/remora-ray/remora/internal/operator/config"
)

// storedLease is the Lease as the API server has it, and accepts any request.
type storedLease struct {
	resourcelock.Interface
	record resourcelock.LeaderElectionRecord
}

func (*storedLease) Identity() string { return "me" }

func (s *storedLease) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &s.record, nil, nil
}

func (s *storedLease) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	s.record = record
	return nil
}

func (*storedLease) RoundTrip(*http.Request) (*http.Response, error) {
	return httptest.NewRecorder().Result(), nil
}

func passes(t *testing.T, f fence, method string) bool {
	t.Helper()
	response, err := f.RoundTrip(httptest.NewRequestWithContext(t.Context(), method, "/", nil))
	if err != nil {
		return false
	}
	return response.Body.Close() == nil
}

func TestAFrozenLeaderWritesNothingMoreAndLeavesItsSuccessorsLeaseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, shutDown := context.WithCancelCause(t.Context())
		defer shutDown(nil)
		stored := &storedLease{record: resourcelock.LeaderElectionRecord{HolderIdentity: "predecessor"}}
		l := &lease{Interface: stored, duration: config.DefaultLeaseDuration, shutDown: shutDown}
		f := fence{l, stored}

		if _, _, err := l.Get(ctx); err != nil || ctx.Err() != nil {
			t.Fatalf("a standby shut down: %v, %v", err, context.Cause(ctx))
		}
		if err := l.Update(ctx, resourcelock.LeaderElectionRecord{HolderIdentity: "me"}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(9 * time.Second)
		if !passes(t, f, http.MethodPost) {
			t.Error("the leader cannot write")
		}
		time.Sleep(time.Second)
		if passes(t, f, http.MethodPost) || !passes(t, f, http.MethodGet) {
			t.Error("after 10 s without a renewal, want reads alone to pass")
		}

		stored.record.HolderIdentity = "successor"
		if _, _, err := l.Get(ctx); err != nil || !errors.Is(context.Cause(ctx), errLeaseTaken) {
			t.Errorf("it did not shut down: %v, %v", err, context.Cause(ctx))
		}
		if l.Update(ctx, resourcelock.LeaderElectionRecord{}) == nil || stored.record.HolderIdentity != "successor" {
			t.Error("it released the Lease of its successor")
		}
	})
}
