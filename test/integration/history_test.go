package integration

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

const lostException = "ValueError: the loss is not a number"

// lostAttempt is what happened in one attempt of a job.
type lostAttempt struct {
	query                   model.Query
	head                    *playedHead
	driver, log, cause, gap string
}

func TestHistoryKeepsADeletedJobThatLostBothItsHeads(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		r := startRecording(env, store)
		r.Apply(httpJob("name: train, labels: {team: vision}", "backoffLimit: 1"))
		first := r.playLostAttempt(1, nil, "the pod was deleted by force")
		r.Delete(first.head.pod, client.GracePeriodSeconds(0))
		second := r.playLostAttempt(2, first.head, "OOMKilled (exit code 137)")
		r.EndPod(second.head.pod.Name, 137, "OOMKilled")
		job := awaitJob(env, "Failed", "FAILED")
		r.AwaitEvent("train", rayv1.ReasonHeadLost)
		r.Delete(job)
		harness.AwaitGone[rayv1.RayJob](r.Namespace, "train")
		run := r.awaitGoneRun("train")
		if run.ID != job.UID || run.Result != model.Failed || !strings.Contains(run.Cause, "OOMKilled") ||
			len(run.Attempts) != 2 {
			t.Fatalf("the run is %+v", run)
		}
		for _, attempt := range []lostAttempt{first, second} {
			r.requireLostAttempt(attempt)
		}

		r.server.Stop() // From here on, all comes from the store.
		r.server.Start()
		r.server.AwaitRecording()
		for _, attempt := range []lostAttempt{first, second} {
			r.requireLostAttempt(attempt)
		}
		r.requireSearchAndDownload(run, first, second)
		r.requireTrace(run)
		printed, problems := r.pluginAsViewer("job", "logs", "train", "--attempt=1")
		if !strings.Contains(printed, numbered("attempt 1", 100)) || !strings.Contains(printed+problems, first.gap) {
			t.Errorf("the plugin printed %d bytes, and %s", len(printed), problems)
		}
		if printed, _ := r.pluginAsViewer("history", "tasks", "train"); !strings.Contains(printed, lostException) {
			t.Errorf("the plugin printed:\n%s", printed)
		}

		r.Apply(httpJob("name: train, labels: {team: speech}"))
		next := r.awaitRun("train", "be another", func(next *model.Run) bool { return next.ID != run.ID })
		r.requireFilters(run, next)
	})
}

// playLostAttempt runs an attempt until Ray dies, and leaves the end of its pod to the caller.
func (r *recording) playLostAttempt(number int32, last *playedHead, cause string) lostAttempt {
	r.T.Helper()
	head, id := r.playJob("train", last)
	a := lostAttempt{
		query: r.awaitAttempt("train", number), head: head, driver: head.path(driverFile(id)), cause: cause,
		log: numbered(fmt.Sprint("attempt ", number), 60_000) +
			"\x1b[31m50%\r100% \xff\nneedle in the driver\nunfinish",
		gap: fmt.Sprintf("The end may be missing: pod %s ended before a last reading: %s.", head.pod.Name, cause),
	}
	head.Append(driverFile(id), a.log)
	head.Append("serve/worker.err", "hay\nNeedle in a worker\n")
	r.warnAbout(head.pod, "Unhealthy", "no answer")
	batch := batchOf(jobEvent(2, id),
		taskEvents(2, 1, "load", "FINISHED", ""), taskEvents(2, 2, "load", "FINISHED", ""),
		taskEvents(2, 3, "fit", "FAILED", lostException), taskEvents(2, 4, "fit", "RUNNING", ""))
	r.push(head, batch)
	r.push(head, batch) // Ray sends one again if the reply is lost.
	r.awaitTasks(a.query, model.Counts{Finished: 2, Failed: 1, Unfinished: 1})
	r.awaitLog(a.query, a.log)
	r.awaitLog(atPath(a.query, head.path("serve/worker.err")), "hay\nNeedle in a worker\n")
	head.die()
	return a
}

func (r *recording) requireLostAttempt(a lostAttempt) {
	r.T.Helper()
	r.awaitEndedLog(a.query, a.log+"<"+a.gap+">")
	r.requireFiles(a.query, a.driver, a.head.path("serve/worker.err"))
	tail := a.query
	tail.TailBytes = int64(len("the driver\nunfinish"))
	r.awaitEndedLog(tail, "unfinish<"+a.gap+">")

	failures := r.awaitTasks(a.query, model.Counts{Finished: 2, Failed: 1, CutOff: 1}).Failures
	if len(failures) != 1 || failures[0].Function != "fit" || failures[0].Exception != lostException {
		r.T.Errorf("the failed tasks are %+v", failures)
	}
	detail, err := r.viewer.Detail(r.T.Context(), a.query)
	r.Must(err)
	attempt, cluster := detail.Attempt(a.query.Attempt), detail.Clusters[0]
	if attempt.Result != model.Failed || attempt.Reason != rayv1.ReasonHeadLost || attempt.Cluster != a.head.cluster() {
		r.T.Errorf("the attempt is %+v", attempt)
	}
	if !slices.ContainsFunc(cluster.Pods, func(pod model.Pod) bool {
		return pod.Name == a.head.pod.Name && pod.Head && pod.Cause == a.cause && !pod.Flushed
	}) {
		r.T.Errorf("the pods are %+v, want a head with the cause %q", cluster.Pods, a.cause)
	}
	if !hasReason(cluster.Events, "Unhealthy") || !hasReason(detail.Events, rayv1.ReasonHeadLost) {
		r.T.Errorf("the events are %+v, and of the cluster %+v", detail.Events, cluster.Events)
	}
	if !bytes.Contains(detail.Spec, []byte("python train.py")) {
		r.T.Errorf("the spec is %s", detail.Spec)
	}
}

func hasReason(events []model.Event, reason string) bool {
	return slices.ContainsFunc(events, func(event model.Event) bool { return event.Reason == reason })
}

func (r *recording) download(query model.Query) *zip.Reader {
	r.T.Helper()
	var archive bytes.Buffer
	r.Must(r.viewer.Download(r.T.Context(), query, &archive))
	return r.unzip(&archive)
}

func (r *recording) unzip(archive *bytes.Buffer) *zip.Reader {
	r.T.Helper()
	files, err := zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
	r.Must(err)
	return files
}

// requireMatches searches a run, and finds each match at its line in the download.
func (r *recording) requireMatches(query model.Query, matches, gaps int) {
	r.T.Helper()
	found, err := r.viewer.Search(r.T.Context(), query)
	r.Must(err)
	if len(found.Matches) != matches || found.Gaps != gaps || found.More {
		r.T.Errorf("%q: found %+v, want %d matches and %d gaps", query.Pattern, found, matches, gaps)
	}
	files := r.download(query)
	for _, match := range found.Matches {
		text, err := fs.ReadFile(files, fmt.Sprintf("attempt-%d/%s", match.Attempt, match.Path))
		r.Must(err)
		if line := strings.Split(string(text), "\n")[match.Line-1]; line != match.Text {
			r.T.Errorf("the download has %q at %+v", line, match)
		}
	}
}

func (r *recording) requireSearchAndDownload(run *model.Run, attempts ...lostAttempt) {
	r.T.Helper()
	query := model.QueryOf(run)
	files := r.download(query)
	for _, a := range attempts {
		text, err := fs.ReadFile(files, fmt.Sprintf("attempt-%d/%s", a.query.Attempt, a.driver))
		if err != nil || string(text) != a.log+"\n"+model.GapLine(a.gap) {
			r.T.Errorf("the download's log ends with %q: %v", harness.Tail(string(text), 3), err)
		}
	}
	var described model.Detail
	text, err := fs.ReadFile(files, "run.json")
	r.Must(err)
	if r.Must(json.Unmarshal(text, &described)); described.ID != run.ID || len(described.Clusters) != len(attempts) {
		r.T.Errorf("run.json is %s", text)
	}

	const gaps = 4 // At the end of both files of both attempts.
	query.Pattern = "needle"
	r.requireMatches(query, 2, gaps)
	query.IgnoreCase = true
	r.requireMatches(query, 4, gaps)
	query.Pattern, query.Regexp = `step 5999\d$|^unfinish$|may be missing`, true
	r.requireMatches(query, 22, gaps)
	query.Pattern = "step"
	if found, err := r.viewer.Search(r.T.Context(), query); len(found.Matches) != model.MaxListed || !found.More {
		r.T.Errorf("a common word has %d matches: %v", len(found.Matches), err)
	}
	query.Pattern = "("
	if _, err := r.viewer.Search(r.T.Context(), query); !apierrors.IsBadRequest(err) {
		r.T.Errorf("a bad pattern gives %v", err)
	}
}

func (r *recording) requireTrace(run *model.Run) {
	r.T.Helper()
	var text bytes.Buffer
	var trace struct{ TraceEvents []struct{ Name, Ph string } }
	r.Must(r.viewer.Trace(r.T.Context(), model.QueryOf(run), &text))
	r.Must(json.Unmarshal(text.Bytes(), &trace))
	spans := map[string]int{}
	for _, event := range trace.TraceEvents {
		if event.Ph == "X" {
			spans[event.Name]++
		}
	}
	if diff := cmp.Diff(map[string]int{"load": 4, "fit": 4}, spans); diff != "" {
		r.T.Errorf("the trace's spans differ (-want +got):\n%s", diff)
	}
}

// requireFilters takes a failed run of the team vision, and a later one of its name that still runs.
func (r *recording) requireFilters(old, next *model.Run) {
	r.T.Helper()
	type ids = []types.UID
	for _, c := range []struct {
		filter model.Filter
		want   ids
	}{
		{model.Filter{}, ids{next.ID, old.ID}},
		{model.Filter{Name: "train", Kind: rayv1.KindRayJob}, ids{next.ID, old.ID}},
		{model.Filter{Name: "other"}, nil},
		{model.Filter{Kind: rayv1.KindRayCluster}, nil},
		{model.Filter{ID: string(old.ID[:8])}, ids{old.ID}},
		{model.Filter{Selector: "team=vision"}, ids{old.ID}},
		{model.Filter{Selector: "team notin (vision)"}, ids{next.ID}},
		{model.Filter{Result: model.Failed}, ids{old.ID}},
		{model.Filter{Result: model.Running}, ids{next.ID}},
		{model.Filter{Since: old.Ended}, ids{next.ID, old.ID}},
		{model.Filter{Since: old.Ended.Add(time.Second)}, ids{next.ID}},
		{model.Filter{Until: next.Created.Add(-time.Second)}, ids{old.ID}},
		{model.Filter{Until: old.Created.Add(-time.Second)}, nil},
		{model.Filter{Limit: 1}, ids{next.ID}},
	} {
		c.filter.Namespace = r.Name
		list, err := r.viewer.Runs(r.T.Context(), c.filter)
		r.Must(err)
		var got ids
		for _, run := range list.Runs {
			got = append(got, run.ID)
		}
		if !slices.Equal(got, c.want) || list.More != (c.filter.Limit > 0) {
			r.T.Errorf("%+v gives %v and more: %t, want %v", c.filter, got, list.More, c.want)
		}
	}
}

func TestHistoryGivesEachJobOnASharedClusterOnlyItsOwnAndTheClusterAll(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		r := startRecording(env, store)
		head, names := r.playCluster("shared"), []string{"one", "two"}
		head.Append("raylet.out", "the raylet says hello\n")
		for i, name := range names {
			r.Apply(fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: %s}, spec: {jobId: %[1]s,
				entrypoint: python %[1]s.py, submissionMode: HTTPMode, clusterSelector: {ray.io/cluster: shared}}}`,
				name))
			head.Append(driverFile(r.awaitInRay(name)), name+" says hello\n")
			r.push(head, batchOf(jobEvent(byte(2+i), name), taskEvents(byte(2+i), 1, name, "FINISHED", "")))
		}
		for _, name := range names {
			r.succeed(name, head, name)
			query := r.awaitAttempt(name, 1)
			r.awaitEndedLog(query, name+" says hello\n")
			r.requireFiles(query, head.path(driverFile(name)))
			query.Pattern = "hello"
			r.requireMatches(query, 1, 0)
			if _, _, err := r.readLog(atPath(query, head.path("raylet.out"))); !apierrors.IsNotFound(err) {
				t.Errorf("reading the cluster's file through %s gives %v", name, err)
			}
			if functions := r.awaitTasks(query, model.Counts{Finished: 1}).Functions; functions[0].Name != name {
				t.Errorf("the functions of %s are %+v", name, functions)
			}
			detail, err := r.viewer.Detail(t.Context(), query)
			r.Must(err)
			got := detail.Clusters[0].Submissions
			if len(got) != 1 || got[0].ID != name || got[0].Status != "SUCCEEDED" {
				t.Errorf("the submissions of %s are %+v", name, got)
			}
		}

		query := r.awaitAttempt("shared", 1)
		head.Append("raylet.out", "and goodbye\n")
		r.deleteCluster(head)
		r.awaitEndedLog(atPath(query, head.path("raylet.out")), "the raylet says hello\nand goodbye\n")
		r.requireFiles(query, head.path(driverFile("one")), head.path(driverFile("two")), head.path("raylet.out"))
		r.awaitTasks(query, model.Counts{Finished: 2})
		if run := r.awaitGoneRun("shared"); run.Kind != rayv1.KindRayCluster || run.Result != model.Deleted {
			t.Errorf("the run is %+v", run)
		}
	})
}

func TestHistoryKeepsEachClusterOfAServiceToItsLastLine(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		const file = "serve/replica.log"
		r := startRecording(env, store)
		r.Apply(shopManifest("", ""))
		old := r.playServiceHead()
		r.awaitShopCondition(rayv1.ConditionReady, rayv1.ReasonNonZeroServeEndpoints)
		old.Append(file, "the old one serves\n")
		r.releaseShop("two", "a")
		next := r.playServiceHead()
		harness.AwaitGone[rayv1.RayCluster](r.Namespace, old.cluster())
		first, second := r.awaitAttempt(shop, 1), r.awaitAttempt(shop, 2)
		next.Append(file, "the new one serves\n")
		r.Delete(harness.Get[rayv1.RayService](r.Namespace, shop))

		r.awaitEndedLog(atPath(first, old.path(file)), "the old one serves\n")
		r.awaitEndedLog(atPath(second, next.path(file)), "the new one serves\n")
		run := r.awaitGoneRun(shop)
		if run.Kind != rayv1.KindRayService || run.Result != model.Deleted || len(run.Attempts) != 2 ||
			run.Attempts[0].Cluster != old.cluster() || run.Attempts[1].Cluster != next.cluster() {
			t.Errorf("the run is %+v", run)
		}
		if list, err := r.viewer.Runs(t.Context(), model.Filter{Namespace: r.Name}); len(list.Runs) != 1 {
			t.Errorf("the runs are %+v: %v", list, err)
		}
	})
}

// playServiceHead brings up the shop's pending cluster, and gives it the traffic.
func (e *Env) playServiceHead() *playedHead {
	e.T.Helper()
	cluster := e.awaitShop("name a cluster", func(s *rayv1.RayServiceStatuses) bool {
		return s.PendingServiceStatus.RayClusterName != ""
	}).PendingServiceStatus.RayClusterName
	head := e.playAgent(e.RunPod(e.AwaitPods("ray.io/node-type=head,ray.io/cluster="+cluster, 1)[0].Name), "")
	e.publishEndpoint("shop-serve-svc", e.startPendingHead(raytest.Options{}))
	return head
}
