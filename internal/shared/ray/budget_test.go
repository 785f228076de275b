package ray_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// replying answers every request with a new body.
type replying func(context.Context) io.Reader

func (r replying) RoundTrip(request *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(r(request.Context()))}, nil
}

func replyingWith(text string, share *ray.Share) *ray.Client {
	reply := func(context.Context) io.Reader { return strings.NewReader(text) }
	return ray.New(ray.Options{URL: "head", Replies: share, Proxy: replying(reply)})
}

// stalling gives 15 MiB and then nothing, and counts what is taken.
type stalling struct {
	ctx   context.Context
	left  int
	taken *atomic.Int64
}

func (s *stalling) Read(data []byte) (int, error) {
	if s.left == 0 {
		<-s.ctx.Done()
		return 0, s.ctx.Err()
	}
	n := min(len(data), s.left)
	s.left -= n
	s.taken.Add(int64(n))
	return n, nil
}

func TestRepliesInFlightAreBoundedAndBadHeadsStarveNoGoodOne(t *testing.T) {
	for _, test := range []struct{ heads, callsEach, mostMiB, goodReply int }{
		{1, 60, 16, 5 << 20}, {60, 1, 64, 100 << 10},
	} {
		synctest.Test(t, func(t *testing.T) {
			budget := ray.NewBudget()
			var taken atomic.Int64
			var calls sync.WaitGroup
			for range test.heads {
				stall := func(ctx context.Context) io.Reader { return &stalling{ctx, 15 << 20, &taken} }
				bad := ray.New(ray.Options{URL: "head", Replies: budget.NewShare(), Proxy: replying(stall)})
				for range test.callsEach {
					calls.Go(func() { _, _ = bad.Job(t.Context(), "j") })
				}
			}
			synctest.Wait()
			if got := taken.Load(); got > int64(test.mostMiB)<<20 {
				t.Errorf("%+v: %d MiB are in flight", test, got>>20)
			}
			good := replyingWith(`{"status": "FAILED", "message": "`+strings.Repeat("x", test.goodReply)+`"}`,
				budget.NewShare())
			var answered atomic.Bool
			calls.Go(func() {
				_, err := good.Job(t.Context(), "j")
				answered.Store(err == nil)
			})
			if synctest.Wait(); !answered.Load() {
				t.Errorf("%+v: a good head had to wait", test)
			}
			calls.Wait()
			large := replyingWith(`{"status": "FAILED"}`+strings.Repeat(" ", 15<<20), budget.NewShare())
			if _, err := large.Job(t.Context(), "j"); err != nil {
				t.Errorf("%+v: the room was not given back: %v", test, err)
			}
		})
	}
}

func TestWhatIsKeptOfAReplyIsBounded(t *testing.T) {
	huge := `"start` + strings.Repeat("x,", 1<<19) + `end"`
	client := replyingWith(strings.ReplaceAll(`{
		"status": "FAILED", "message": HUGE, "entrypoint": HUGE, "error_type": HUGE, "driver_node_id": HUGE,
		"metadata": {"a": HUGE, "remora.ray.io/b": HUGE}, "ray_version": "2", "session_name": HUGE
	}`, "HUGE", huge), nil)
	job, err := client.Job(t.Context(), "j")
	version, _ := client.Version(t.Context())
	kept := len(job.Message + job.Entrypoint + job.ErrorType + job.DriverNode + job.Metadata["a"] +
		job.Metadata["remora.ray.io/b"] + version.Session)
	if err != nil || kept > 256<<10 || !strings.HasPrefix(job.Message, "start") ||
		!strings.HasSuffix(job.Message, "end") {
		t.Errorf("%d bytes are kept, or the message lost an end: %v", kept, err)
	}

	entries := `{"data": {"result": {"result": [` + strings.Repeat("{},", 1<<20) + `{}]}}}`
	_, err = replyingWith(entries, nil).UnfinishedJobs(t.Context())
	if ray.KindOf(err) != ray.Faulty {
		t.Errorf("a million entries were decoded: %v", err)
	}
}

func TestWhatIsKeptOfServesStatusIsBounded(t *testing.T) {
	var deployments []string
	for i := range 100 {
		deployments = append(deployments, fmt.Sprintf(`"d%d": {"message": %q}`, i, strings.Repeat("x", 100<<10)))
	}
	reply := `{"applications": {"a": {"deployments": {` + strings.Join(deployments, ",") + `}}}}`
	status, err := replyingWith(reply, nil).Serve(t.Context())
	if kept := len(fmt.Sprint(status)); err != nil || kept > 3<<20 || len(status.Applications["a"].Deployments) != 100 {
		t.Errorf("%d bytes are kept: %v", kept, err)
	}
	config := `{"applications": {"a": {"deployed_app_config": "` + strings.Repeat("x", 5<<20) + `"}}}`
	if _, err := replyingWith(config, nil).Serve(t.Context()); ray.KindOf(err) != ray.Faulty {
		t.Errorf("a config of 5 MiB is kept: %v", err)
	}
}
