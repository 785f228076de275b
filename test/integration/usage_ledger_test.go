package integration

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/ledger"
	"github.com/remora-ray/remora/test/harness"
)

// ledgerCluster has a head with 3,600 CPUs, so that its CPU hours are the seconds of its life.
const ledgerCluster = `{headGroupSpec: {template: {spec: {containers: [
	{name: ray, image: ray, resources: {limits: {cpu: 3600, amd.com/gpu: 1800}}}]}}}}`

// ledgerCreate creates an object as a user, and returns it as it was stored.
func ledgerCreate(env *Env, user *historyReader, manifest string) *unstructured.Unstructured {
	env.T.Helper()
	objects, err := harness.Decode(manifest)
	env.Must(err)
	objects[0].SetNamespace(env.Name)
	env.Must(user.kube.Create(env.T.Context(), objects[0]))
	return objects[0]
}

// ledgerForgeReview tells the witness that a user has created an object, under a name.
func ledgerForgeReview(r *recording, user string, object *unstructured.Unstructured, name string) {
	r.T.Helper()
	body := fmt.Sprintf(`{"request": {"uid": "1", "kind": {"kind": %q}, "namespace": %q, "operation": "CREATE",
		"userInfo": {"username": %q}, "object": {"metadata": {"name": %q, "uid": %q}}}}`,
		object.GetKind(), r.Name, user, name, object.GetUID())
	request, err := http.NewRequestWithContext(
		r.T.Context(), http.MethodPost, "https://"+r.server.Reads+ledger.WitnessPath, strings.NewReader(body))
	r.Must(err)
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	r.Must(err)
	defer response.Body.Close()
	var reply struct{ Response struct{ Allowed bool } }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || !reply.Response.Allowed {
		r.T.Fatalf("the witness answers %d: %v", response.StatusCode, err)
	}
}

// ledgerOfAll asks for all namespaces through the API. The plugin's client would find other tests' servers too.
func ledgerOfAll(r *recording, reader *historyReader, parameters string) (usage.Report, error) {
	r.T.Helper()
	status, reply := r.server.Call(reader.config.BearerToken, http.MethodGet, "/remora/v1/usage?"+parameters, "")
	if status != http.StatusOK {
		return usage.Report{}, fmt.Errorf("%d %s", status, reply)
	}
	return r.reportDecode(reply), nil
}

// ledgerAwaitUsers waits until the runs that have hours are exactly these, each with its user.
func ledgerAwaitUsers(r *recording, reader *historyReader, want map[string]string) {
	r.T.Helper()
	r.Eventually("the users of the runs", func() error {
		report, err := ledgerOfAll(r, reader, "by=run,user")
		got := map[string]string{}
		for _, row := range report.Rows {
			got[row.Keys[usage.ByRun]] += row.Keys[usage.ByUser]
		}
		if diff := cmp.Diff(want, got); err == nil && diff != "" {
			return fmt.Errorf("(-want +got):\n%s", diff)
		}
		return err
	})
}

func TestLedgerCountsForWitnessedUsersThroughAKill(t *testing.T) {
	t.Parallel()
	env, other := NewEnv(t), NewEnv(t)
	r := installRecording(env, env.NewFolderStore(), other.Name)
	r.server.InstallWitness()
	r.server.AddFlags("--price=cpu=1", "--price=gpu=100", "--price=amd.com/gpu=4", "--currency=EUR")
	r.server.Start()
	r.server.AwaitRecording()
	r.server.AwaitWitness()
	alice, mallory := r.newReader(env, "alice", "edit"), r.newReader(env, "mallory", "edit")
	neighbour := r.newReader(other, "neighbour", "edit")
	bound := map[string]time.Time{}
	bind := func(env *Env, run, cluster string) {
		pod := env.RunPod(env.AwaitPods("ray.io/cluster="+cluster, 1)[0].Name)
		bound[run] = pod.Status.Conditions[0].LastTransitionTime.Time
	}

	job := ledgerCreate(env, alice, rayObject("RayJob", "train, annotations: {"+model.AnnotationRecord+`: "false"}`,
		"{entrypoint: train, submissionMode: HTTPMode, rayClusterSpec: "+ledgerCluster+"}"))
	bind(env, "RayJob/train", harness.Await(env.Namespace, "train", "name its cluster", func(job *rayv1.RayJob) bool {
		return job.Status.RayClusterName != ""
	}).Status.RayClusterName)
	annotated := ledgerCreate(env, mallory, rayObject("RayCluster",
		fmt.Sprintf("annotated, annotations: {%s: %q}", rayv1.AnnotationSubmittedBy, alice.user), ledgerCluster))
	bind(env, "RayCluster/annotated", "annotated")
	ledgerForgeReview(r, alice.user, annotated, "annotated")
	ledgerCreate(other, neighbour, rayObject("RayCluster", "theirs", ledgerCluster))
	bind(other, "RayCluster/theirs", "theirs")
	users := map[string]string{"RayJob/train": alice.user, "RayCluster/annotated": mallory.user}
	ledgerAwaitUsers(r, r.viewer, users)
	ledgerAwaitUsers(r, neighbour, map[string]string{"RayCluster/theirs": neighbour.user})
	env.Eventually("three seconds to be counted, in which creators are stored", func() error {
		report, err := ledgerOfAll(r, neighbour, "")
		if err == nil && report.Total.CPU < 3 {
			return fmt.Errorf("they are %v", report.Total.CPU)
		}
		return err
	})

	r.server.Kill()
	unheard := ledgerCreate(env, mallory, rayObject("RayCluster", "unheard", ledgerCluster))
	bind(env, "RayCluster/unheard", "unheard")
	r.server.Start()
	r.server.AwaitRecording()
	ledgerForgeReview(r, alice.user, unheard, "unheard")
	ledgerForgeReview(r, alice.user, unheard, "free")
	users["RayCluster/unheard"] = ""
	ledgerAwaitUsers(r, r.viewer, users)

	to := time.Now().Truncate(time.Second)
	env.Eventually("each run's hours to be the life of its pod", func() error {
		report, err := r.viewer.Usage(t.Context(), usage.Query{Namespace: env.Name, To: to, By: []string{usage.ByRun}})
		env.Must(err)
		for _, row := range report.Rows {
			life := to.Sub(bound[row.Keys[usage.ByRun]]).Seconds()
			if row.CPU != life || row.GPU != life/2 || math.Abs(*row.Cost-3*life) > 1e-5 {
				return fmt.Errorf("the row is %+v, at a cost of %v, for %v s", row, *row.Cost, life)
			}
		}
		if len(report.Rows) != 3 || report.Currency != "EUR" || len(report.Notes) != 2 {
			return fmt.Errorf("the report is %+v", report)
		}
		return nil
	})

	// A cluster that names another's job as its owner is still its creator's.
	r.server.AwaitWitness()
	ledgerCreate(env, mallory, rayObject("RayCluster", fmt.Sprintf("owned, ownerReferences: [{apiVersion: ray.io/v1, "+
		"kind: RayJob, name: train, uid: %s, controller: true}]", job.GetUID()), ledgerCluster))
	bind(env, "", "owned")
	env.Eventually("the cluster's hours to be its creator's", func() error {
		report, err := ledgerOfAll(r, r.viewer, "by=run&user="+mallory.user)
		if err == nil && len(report.Rows) != 2 {
			return fmt.Errorf("the rows are %+v", report.Rows)
		}
		return err
	})

	if _, err := neighbour.Usage(t.Context(), usage.Query{Namespace: env.Name}); !apierrors.IsForbidden(err) {
		t.Errorf("a neighbour who names the namespace gets %v", err)
	}
	theirs, err := ledgerOfAll(r, neighbour, "to="+to.UTC().Format(time.RFC3339))
	life := to.Sub(bound["RayCluster/theirs"]).Seconds()
	if err != nil || theirs.Total.CPU != life || strings.Contains(fmt.Sprint(theirs.Notes), "no user") {
		t.Errorf("a neighbour gets %+v, %v; want %v hours", theirs, err, life)
	}
	none, err := ledgerOfAll(r, r.newReader(other, "stranger", ""), "")
	if err != nil || len(none.Rows)+len(none.Notes) != 0 || none.Total.CPU != 0 {
		t.Errorf("a stranger gets %+v, %v", none, err)
	}

	// Only those with rights in all namespaces see the hours of an earlier one of the same name.
	auditor := r.newAuditor(other)
	r.renewNamespace()
	for reader, rows := range map[*historyReader]int{r.viewer: 0, auditor: 1} {
		report, err := reader.Usage(t.Context(), usage.Query{Namespace: env.Name})
		if err != nil || len(report.Rows) != rows {
			t.Errorf("%s gets %+v, %v; want %d rows", reader.user, report, err, rows)
		}
	}
}
