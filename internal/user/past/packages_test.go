package past_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/test/fakeapi"
)

func TestOnlyWhatChangedIsSentInFewRequests(t *testing.T) {
	large := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	withClient(t, func(t *testing.T, api *fakeapi.Server, client *past.Client) {
		for _, c := range []struct {
			name                  string
			content               []byte
			requests, least, most int
		}{
			{"small", []byte("print(1)"), 1, 8, 8},
			{"large", large, 3, len(large), len(large)},
			{"same", large, 1, 0, 0},
			{"edited", slices.Insert(slices.Clone(large), 5<<20, 'x'), 2, 1, 1 << 20},
		} {
			api.EditHistory(func(h *fakeapi.History) { h.Packages.Uploads, h.Packages.Received = 0, 0 })
			stored, err := client.StorePackage(t.Context(), "team", c.name+".zip", c.content)
			if err != nil || !strings.HasSuffix(stored.Ref, "/"+c.name+".zip") {
				t.Fatalf("%s: %+v, %v", c.name, stored, err)
			}
			api.EditHistory(func(h *fakeapi.History) {
				p := &h.Packages
				if p.Uploads != c.requests || p.Received < c.least || p.Received > c.most ||
					stored.SentBytes != int64(p.Received) || !bytes.Equal(p.Content("team", stored.Ref), c.content) {
					t.Errorf("%s: %d bytes came in %d requests, for %+v", c.name, p.Received, p.Uploads, stored)
				}
			})
		}
	})
}

func TestANameThatWouldBreakTheAnnotationIsRefused(t *testing.T) {
	withClient(t, func(t *testing.T, _ *fakeapi.Server, client *past.Client) {
		for _, name := range []string{"", "a,b.whl", "../a.whl", "a b.whl"} {
			if _, err := client.StorePackage(t.Context(), "team", name, []byte("x")); !apierrors.IsBadRequest(err) {
				t.Errorf("%q: %v", name, err)
			}
		}
	})
}
