//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// jobScript counts its own runs, in a folder of the node's that outlives every cluster. It then waits
// for the test to name its exit code.
const jobScript = `
echo run >> "/lab/$1.runs"
echo "$1 has started"
until [ -s "/lab/$1.exit" ]; do sleep 0.2; done
echo "$1 is ending"
exit "$(cat "/lab/$1.exit")"
`

// A jobEnv runs RayJobs whose script it controls.
type jobEnv struct {
	*Env
	folder string
}

func newJobEnv(t *testing.T) jobEnv {
	t.Helper()
	return newJobEnvIn(t, NewEnv(t))
}

func newJobEnvIn(t *testing.T, env *Env) jobEnv {
	t.Helper()
	folder := t.TempDir()
	env.Must(os.Chmod(folder, 0o777))
	env.Must(os.WriteFile(filepath.Join(folder, "job.sh"), []byte(jobScript), 0o644))
	return jobEnv{env, folder}
}

func (e jobEnv) step(name string, test func(jobEnv)) {
	e.T.(*testing.T).Run(name, func(t *testing.T) { test(jobEnv{e.For(t), e.folder}) })
}

func (e jobEnv) headOnly() *rayv1.RayClusterSpec {
	return &rayv1.RayClusterSpec{
		RayVersion:  RayVersion,
		AuthOptions: tokenAuth(),
		HeadGroupSpec: rayv1.HeadGroupSpec{
			RayStartParams: map[string]string{"num-cpus": "1", "object-store-memory": "100000000"},
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				Containers: []corev1.Container{{
					Name: "ray", Image: RayImage,
					VolumeMounts: []corev1.VolumeMount{{Name: "lab", MountPath: "/lab"}},
				}},
				Volumes: []corev1.Volume{{
					Name:         "lab",
					VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: e.folder}},
				}},
			}},
		},
	}
}

type jobOption func(*rayv1.RayJob)

func onShared(job *rayv1.RayJob) {
	job.Spec.RayClusterSpec, job.Spec.ClusterSelector = nil, map[string]string{rayv1.LabelCluster: "shared"}
}

// inRayImage gives a template without a command, as Kueue does.
func inRayImage(job *rayv1.RayJob) {
	job.Spec.SubmitterPodTemplate = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "submitter", Image: RayImage, Env: []corev1.EnvVar{{Name: "ONLY_HERE", Value: "from-the-submitter"}},
	}}}}
}

func (e jobEnv) createShared(spec *rayv1.RayClusterSpec) {
	e.T.Helper()
	cluster := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Spec: *spec}
	e.Must(e.Client.Create(e.T.Context(), cluster))
}

func (e jobEnv) create(name string, mode rayv1.JobSubmissionMode, options ...jobOption) {
	e.T.Helper()
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: rayv1.RayJobSpec{
			SubmissionMode: mode, Entrypoint: "sh /lab/job.sh " + name, RayClusterSpec: e.headOnly(),
		},
	}
	for _, apply := range options {
		apply(job)
	}
	e.Must(e.Client.Create(e.T.Context(), job))
}

// end lets a job's script exit, now or as soon as it runs.
func (e jobEnv) end(name string, code int) {
	e.T.Helper()
	e.Must(os.WriteFile(filepath.Join(e.folder, name+".exit"), fmt.Append(nil, code), 0o644))
}

func (e jobEnv) read(file string) string {
	text, _ := os.ReadFile(filepath.Join(e.folder, file)) // Not yet written is empty.
	return string(text)
}

func (e jobEnv) runs(name string) int { return strings.Count(e.read(name+".runs"), "\n") }

func (e jobEnv) awaitRuns(name string, count int) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("run %d of %s", count, name), func() error {
		if runs := e.runs(name); runs != count {
			return fmt.Errorf("it has run %d times", runs)
		}
		return nil
	})
}

func (e jobEnv) awaitState(name string, state rayv1.JobDeploymentStatus) *rayv1.RayJob {
	e.T.Helper()
	return harness.Await(e.Namespace, name, "be "+string(state), func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus == state
	})
}

func (e jobEnv) awaitRunning(name string, run int) *rayv1.RayJob {
	e.T.Helper()
	e.awaitRuns(name, run)
	return harness.Await(e.Namespace, name, "run in Ray", func(job *rayv1.RayJob) bool {
		return job.Status.JobStatus == rayv1.JobStatusRunning
	})
}

// expect waits for both statuses to be final, and compares "STATE RAY-STATUS REASON failed=N runs=N".
func (e jobEnv) expect(name, want string) *rayv1.RayJob {
	e.T.Helper()
	job := harness.Await(e.Namespace, name, "finish", func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus.Finished() && job.Status.Head == nil
	})
	status := job.Status
	got := fmt.Sprintf("%s %s %s failed=%d runs=%d", status.JobDeploymentStatus, status.JobStatus, status.Reason,
		*status.Failed, e.runs(name))
	if got = strings.Join(strings.Fields(got), " "); got != want {
		e.T.Fatalf("%s ended as %q, want %q; its message: %s", name, got, want, status.Message)
	}
	return job
}

const (
	ranAndSucceeded = "Complete SUCCEEDED failed=0 runs=1"
	ranAndFailed    = "Failed FAILED AppFailed failed=1 runs=1"
)

func (e jobEnv) expectRecord(job *rayv1.RayJob, code int32) {
	e.T.Helper()
	attempt := job.Status.Attempts[len(job.Status.Attempts)-1]
	if attempt.ExitCode == nil || *attempt.ExitCode != code ||
		!strings.Contains(attempt.LogTail, job.Name+" is ending") {
		e.T.Errorf("the record of %s lacks exit code %d or the log's end: %+v", job.Name, code, attempt)
	}
}

func (e jobEnv) expectLog(log string, texts ...string) {
	e.T.Helper()
	for _, text := range texts {
		if count := strings.Count(log, text); count != 1 {
			e.T.Errorf("%q is in the log %d times, want once:\n%s", text, count, log)
		}
	}
}

func (e jobEnv) head(cluster string) *corev1.Pod {
	e.T.Helper()
	return &e.AwaitPods(rayv1.LabelNodeType+"=head,"+rayv1.LabelCluster+"="+cluster, 1)[0]
}

// queryRay calls the dashboard from inside the head, which has the token.
func (e jobEnv) queryRay(cluster, path string, curlArgs ...string) string {
	e.T.Helper()
	script := `curl -sS -H "Authorization: Bearer $RAY_AUTH_TOKEN" "127.0.0.1:8265$0" "$@"`
	out, err := e.Exec(e.head(cluster).Name, append([]string{"bash", "-c", script, path}, curlArgs...)...)
	e.Must(err)
	return out
}

func (e jobEnv) awaitInRay(job *rayv1.RayJob, status string) {
	e.T.Helper()
	e.Eventually(job.Name+" to be "+status+" in Ray", func() error {
		answer := e.queryRay(job.Status.RayClusterName, "/api/jobs/"+job.Status.JobID)
		if !strings.Contains(answer, `"status": "`+status) {
			return errors.New(answer)
		}
		return nil
	})
}

// awkwardJob would be changed by any shell or kubelet that read it on its way to Ray.
func awkwardJob(job *rayv1.RayJob) {
	job.Spec.Entrypoint = `cd /lab && X='a  "b"'; printf '%s|' "$X" '$HOME' "$HOME" "$(echo sub)" ` +
		`'$(RAY_PORT) $$' \# ` +
		`"$TEXT" "$NUMBER" "$FLAG" > ` + job.Name + `.out && sh job.sh ` + job.Name + ` # the end`
	job.Spec.RuntimeEnvYAML = "\ufeffenv_vars:\r\n  TEXT: 'it''s `x` \"q\" $$ $(PYTHONUNBUFFERED_) é'\r\n" +
		"  NUMBER: 1.10\r\n  FLAG: true\r\n"
	job.Spec.Metadata = map[string]string{"note": "$HOME `id` $(RAY_JOB_SUBMISSION_ID)"}
}

func (e jobEnv) expectUnchangedText(job *rayv1.RayJob) {
	e.T.Helper()
	want := `a  "b"|$HOME|/home/ray|sub|$(RAY_PORT) $$|#|it's ` + "`x`" + ` "q" $$ $(PYTHONUNBUFFERED_) é|1.10|true|`
	if got := e.read(job.Name + ".out"); got != want {
		e.T.Errorf("%s printed\n%s\nwant\n%s", job.Name, got, want)
	}
	inRay := e.queryRay(job.Status.RayClusterName, "/api/jobs/"+job.Status.JobID)
	if !strings.Contains(inRay, job.Spec.Metadata["note"]) {
		e.T.Errorf("the metadata of %s changed: %s", job.Name, inRay)
	}
}
