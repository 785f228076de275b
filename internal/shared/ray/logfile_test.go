package ray_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

func TestALogFileArrivesByteForByteFromEachRay(t *testing.T) {
	log := strings.Repeat("1 é日本語🐟\n", 20_000) + "[get_logs] Fetch log error: only quoted\n"
	for _, version := range []string{raytest.OldestRay, raytest.NewestRay} {
		d := raytest.Start(t, raytest.Options{Ray: version})
		d.SetJob("j", ray.Job{Status: ray.JobSucceeded, DriverNode: "node"})
		d.AppendLog("j", log)
		client := ray.New(ray.Options{URL: d.Address()})
		defer client.Close()

		var file strings.Builder
		if err := client.LogFile(t.Context(), "j", "node", &file); err != nil || file.String() != log {
			t.Errorf("Ray %s: got %d bytes, want %d: %v", version, file.Len(), len(log), err)
		}
		last, err := client.LastLines(t.Context(), "j", "node", 10_000)
		if err != nil || !strings.HasSuffix(log, last) || len(last) > 16<<10 || len(last) < 15<<10 {
			t.Errorf("Ray %s: the last lines are %d bytes: %v", version, len(last), err)
		}
		if last, err := client.LastLines(t.Context(), "j", "a lost node", 1); last != "" ||
			ray.KindOf(err) != ray.Faulty {
			t.Errorf("Ray %s: a failure gave %q, %v", version, last, err)
		}
	}
}

func TestAFailureInTheMiddleOfALogFileIsNoPartOfTheLog(t *testing.T) {
	sent := strings.Repeat("line\n", 30_000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, sent+"[get_logs] Fetch log error: the agent is gone")
	}))
	defer server.Close()
	var file strings.Builder
	err := ray.New(ray.Options{URL: server.URL}).NodeLog(t.Context(), "10.0.0.1", "raylet.out", &file)
	if file.String() != sent || err == nil || err.Error() != "Ray cannot read the log: the agent is gone" {
		t.Errorf("got %d of %d bytes, and %v", file.Len(), len(sent), err)
	}
}
