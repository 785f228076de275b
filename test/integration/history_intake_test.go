package integration

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

// requireStored stops the server, and looks for texts in all the keys and bytes of its store.
func (r *recording) requireStored(present, absent []string) {
	r.T.Helper()
	r.server.Stop()
	decoder, err := zstd.NewReader(nil)
	r.Must(err)
	defer decoder.Close()
	var all []byte
	for key, data := range r.store.Objects() {
		// A segment's header is compressed too, within a frame that zstd skips.
		if bytes.HasPrefix(data, []byte("\x50\x2a\x4d\x18")) {
			data = data[8:]
		}
		if all, err = decoder.DecodeAll(data, append(all, key...)); err != nil {
			r.T.Fatalf("%s: %v", key, err)
		}
	}
	for _, text := range present {
		if !bytes.Contains(all, []byte(text)) {
			r.T.Errorf("%q is not stored", text)
		}
	}
	for _, text := range absent {
		if at := bytes.Index(all, []byte(text)); at >= 0 {
			r.T.Errorf("%q is stored, after %q", text, all[max(0, at-200):at])
		}
		if strings.Contains(r.server.Log(), text) {
			r.T.Errorf("the server has logged %q", text)
		}
	}
}

func TestHistoryLetsAPodWriteOnlyToItsOwnClustersRecord(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		elsewhere := NewEnv(t)
		r := startRecording(env, store, elsewhere.Name)
		head := r.playCluster("c")
		query := r.awaitAttempt("c", 1)
		r.push(head, batchOf(taskEvents(2, 1, "honest", "FINISHED", "")))

		// The finalizer keeps it from the garbage collector, which finds no such owner in its namespace.
		elsewhere.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: ray, image: ray}]},
			metadata: {name: stray, labels: {ray.io/node-type: worker}, annotations: {%s: own-key},
			finalizers: [test.example/keep],
			ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: c, uid: %s, controller: true}]}}`,
			model.AnnotationEventsKey, query.Run))
		stray := elsewhere.playAgent(elsewhere.ReadyPod("stray"), "")
		stray.Append("raylet.out", "planted\n")
		neighbour := elsewhere.playCluster("c")
		r.push(neighbour, batchOf(taskEvents(2, 2, "neighbourly", "FINISHED", ""))) // So the earlier pod has been seen.

		key := func(of *playedHead) string { return of.pod.Annotations[model.AnnotationEventsKey] }
		for what, path := range map[string]string{
			"a wrong key":             model.EventsPath(r.Name, head.pod.Name, "wrong"),
			"no key":                  model.EventsPath(r.Name, head.pod.Name, ""),
			"another pod's key":       model.EventsPath(r.Name, head.pod.Name, key(neighbour)),
			"another namespace's pod": model.EventsPath(r.Name, neighbour.pod.Name, key(neighbour)),
			"a false owner":           stray.eventsPath(),
		} {
			status := r.post(path, batchOf(taskEvents(2, 3, "planted", "FINISHED", "")))
			if status != http.StatusNotFound {
				t.Errorf("%s gets %d", what, status)
			}
		}

		// The last is recorded, and shows that the others have been listed.
		for _, name := range []string{"../planted", "a/../planted", "/planted", "planted\x1b[2J", "planted\nline",
			`..\planted`, "planted\xff", "planted" + strings.Repeat("g", 600), "odd <name> & 100%?.log"} {
			head.Append(name, "text\n")
		}
		r.awaitLog(atPath(query, head.path("odd <name> & 100%?.log")), "text\n")
		r.deleteCluster(head)
		r.awaitEndedLog(atPath(query, head.path("odd <name> & 100%?.log")), "text\n")
		r.requireFiles(query, head.path("odd <name> & 100%?.log"))
		if functions := r.awaitTasks(query, model.Counts{Finished: 1}).Functions; functions[0].Name != "honest" {
			t.Errorf("the functions are %+v", functions)
		}
		if stray.Requests() > 0 {
			t.Error("the pod with a false owner was read")
		}
		r.requireStored([]string{"honest", "neighbourly", "100%?.log"}, []string{"planted", "stray"})
	})
}

func TestHistoryDropsABatchThatItCannotTakeAndSaysSo(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		r := startRecording(env, store)
		for i, c := range []struct {
			note  string
			batch []byte
		}{
			{"not in the form", []byte(`[{"sessionName": `)},
			{"an event is larger", batchOf(taskEvents(2, 1, "fit", "FAILED", strings.Repeat("x", 3<<20)))},
			{"a batch is larger", bytes.Repeat([]byte(" "), 64<<20+1)},
		} {
			name := fmt.Sprint("c", i) // A cluster gets one note in a minute.
			head := r.playCluster(name)
			query := r.awaitAttempt(name, 1)
			r.push(head, batchOf(taskEvents(2, 2, "before", "FINISHED", "")))
			r.push(head, c.batch) // Ray would send it for ever, and nothing else, unless it is taken.
			r.push(head, batchOf(taskEvents(2, 3, "after", "FINISHED", "")))
			notes := r.awaitTasks(query, model.Counts{Finished: 2}).Notes
			if !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, c.note) }) {
				t.Errorf("the notes are %q, want %q", notes, c.note)
			}
		}
		if count := sumMetric(env, r.server.Metrics, "remora_history_events_total", `outcome="dropped"`); count < 3 {
			t.Errorf("%d batches count as dropped", count)
		}
	})
}

func TestHistoryStoresNoSecret(t *testing.T) {
	onEachStore(t, func(_ *testing.T, env *Env, store Store) {
		const inPod, inRuntime, inCommand, inURL, unnamed = "pod-5ecret-1", "env-5ecret-2", "arg-5ecret-3",
			"url-5ecret-4", "any-5ecret-5"
		const command = "python train.py --api-key " + inCommand + " --epochs 3"
		r := startRecording(env, store)
		r.Apply(fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: train}, spec: {entrypoint: %s,
			submissionMode: HTTPMode, shutdownAfterJobFinishes: true,
			runtimeEnvYAML: '{env_vars: {HF_TOKEN: %s, PLAIN: %s}, working_dir: "https://me:%s@example.com/a.zip"}',
			rayClusterSpec: {rayVersion: 2.54.0, authOptions: {mode: token}, headGroupSpec: {template: {spec: {
			containers: [{name: ray, image: ray, env: [{name: DB_PASSWORD, value: %s}]}]}}}}}}`,
			command, inRuntime, unnamed, inURL, inPod))
		head, id := r.playJob("train", nil)
		query := r.awaitAttempt("train", 1)
		known := []string{
			inPod, inRuntime, inCommand, inURL, r.Token(head.cluster()),
			head.pod.Annotations[model.AnnotationEventsKey],
		}
		spilled := "spilled " + strings.Join(known[:5], " and ")
		head.Append(driverFile(id), "Running entrypoint: "+command+"\n"+spilled+"\n")
		head.dashboard.AppendLog(id, spilled+"\n") // For the tail in the RayJob's status.
		head.Append("runtime_env_agent.log", `Creating {"env_vars": {"PLAIN": "`+unnamed+`"}}`+"\n")
		head.Append("dashboard_agent.log", "Publishing to "+head.eventsPath()+"\n")
		failed := taskEvents(2, 1, "fit", "FAILED", "KeyError: "+spilled)
		definition := failed[1]["taskDefinitionEvent"].(rayEvent)
		definition["serializedRuntimeEnv"] = `{"env_vars": {"PLAIN": "` + unnamed + `"}}`
		r.push(head, batchOf(jobEvent(2, id), failed))
		r.warnAbout(head.pod, "Unhealthy", spilled)
		head.dashboard.SetJob(id, ray.Job{Status: ray.JobFailed, Entrypoint: command, Message: "It said: " + spilled})
		awaitJob(env, "Failed", "FAILED")
		r.AwaitPods("", 0)
		r.awaitTasks(query, model.Counts{Failed: 1})
		r.Delete(harness.Get[rayv1.RayJob](r.Namespace, "train"))
		r.awaitGoneRun("train")

		r.requireStored([]string{
			"--epochs 3", "DB_PASSWORD", "Running entrypoint", "Creating", "Publishing to",
			"KeyError", "Unhealthy", "It said",
		}, append(known, unnamed))
	})
}

func TestHistoryKeepsOnlyTheResultOfAJobThatIsNotToBeRecorded(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		r := startRecording(env, store)
		r.Apply(httpJob("name: train, annotations: {"+model.AnnotationRecord+": 'false'}",
			"shutdownAfterJobFinishes: true"))
		head, id := r.playJob("train", nil)
		head.Append(driverFile(id), "confidential\n")
		head.dashboard.AppendLog(id, "confidential\n")
		query := r.awaitAttempt("train", 1)
		r.Eventually("the head to be noted", func() error {
			detail, err := r.viewer.Detail(t.Context(), query)
			if err == nil && len(detail.Clusters[0].Pods) == 0 {
				return fmt.Errorf("the cluster is %+v", detail.Clusters)
			}
			return err
		})
		head.dashboard.SetJob(id, ray.Job{Status: ray.JobFailed, ExitCode: new(int32(1)), Message: "Job entrypoint " +
			"command failed with exit code 1, last available logs (truncated to 20,000 chars):\nconfidential\n"})
		r.AwaitPods("", 0)
		r.awaitRun("train", "fail", func(run *model.Run) bool { return run.Result == model.Failed })
		if _, _, err := r.readLog(query); !apierrors.IsNotFound(err) || head.Requests() > 0 {
			t.Errorf("after %d requests to the agent, the log gives %v", head.Requests(), err)
		}
		r.requireStored([]string{"python train.py"}, []string{"confidential"})
	})
}

func TestHistoryReadsThroughTheDashboardIfTheAgentIsBarred(t *testing.T) {
	onEachStore(t, func(_ *testing.T, env *Env, store Store) {
		r := startRecording(env, store)
		r.Apply(httpJob("name: train", "shutdownAfterJobFinishes: true"))
		head, id := r.playJob("train", nil)
		head.stopAgent()
		head.dashboard.AppendLog(id, "first\n")
		query := r.awaitAttempt("train", 1)
		r.awaitLog(query, "first\n")
		head.dashboard.AppendLog(id, "last\n")
		r.finishUnhindered("train", head, id)
		r.awaitEndedLog(query, "first\nlast\n")
	})
}
