package verbs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/access"
)

func TestALogThatBreaksOffSaysSoAndFailsItsReader(t *testing.T) {
	for failure, words := range map[error]string{
		access.Forbidden("reading a log", access.ReadLogs, "a"): "you may not get pods/log in the namespace a, " +
			"which reading a log takes",
		errors.New("s3://bucket is full"): "the server cannot go on reading it",
	} {
		handler := serve(func(_ context.Context, c *call) error {
			_, _ = io.WriteString(c.out, "step 1")
			return c.out.finishLog(failure)
		})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler(w, r.WithContext(access.WithCaller(r.Context(), &access.Caller{})))
		}))
		defer server.Close()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		got, err := io.ReadAll(response.Body)
		want := "step 1\n[remora: the log breaks off here: " + words + "]\n"
		if string(got) != want || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %q, and %v", got, err)
		}
	}
}

func TestOneUsersUploadsLeaveRoomForAnothers(t *testing.T) {
	var u uploads
	want := func(user string, length int64, refusal func(error) bool) func() {
		t.Helper()
		release, err := u.reserve(user, length)
		if !refusal(err) {
			t.Fatalf("%d bytes of %s: %v", length, user, err)
		}
		return release
	}
	none := func(err error) bool { return err == nil }
	want("ann", MaxSubmission+1, apierrors.IsRequestEntityTooLargeError)
	release := want("ann", -1, none)
	want("ann", 1, apierrors.IsTooManyRequests)
	for range 16 {
		want("bob", 1, none)
	}
	want("bob", 1, apierrors.IsTooManyRequests)
	want("cem", 1, apierrors.IsTooManyRequests)
	release()
	want("cem", MaxSubmission, none)

	u = uploads{}
	want("system:serviceaccount:team:a", -1, none)
	want("system:serviceaccount:team:b", -1, apierrors.IsTooManyRequests)
	want("system:serviceaccount:other:a", -1, none)
}

// Each would take room for the whole body, of which only one is reserved.
func TestAFolderIsNotTakenBothAsAZipAndAsFiles(t *testing.T) {
	emptyZip := "PK\x05\x06" + strings.Repeat("\x00", 18)
	for _, names := range [][]string{{"zip", "file"}, {"file", "zip"}} {
		var body bytes.Buffer
		parts := multipart.NewWriter(&body)
		for _, name := range names {
			part, _ := parts.CreateFormFile(name, "a")
			_, _ = io.WriteString(part, emptyZip)
		}
		_ = parts.Close()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", &body)
		request.Header.Set("Content-Type", parts.FormDataContentType())
		var f form
		if err := f.read(request); err == nil || f.archive != nil && !f.files.Empty() {
			t.Errorf("%v: got %v, holding both", names, err)
		}
	}
}
