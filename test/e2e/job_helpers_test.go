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

// A jobLab runs RayJobs whose script it controls.
type jobLab struct {
	*Env
	folder string
}

func newJobLab(t *testing.T) jobLab {
	t.Helper()
	return newJobLabIn(t, NewEnv(t))
}

func newJobLabIn(t *testing.T, env *Env) jobLab {
	t.Helper()
	folder := t.TempDir()
	lab := jobLab{env, folder}
	lab.Must(os.Chmod(folder, 0o777))
	lab.Must(os.WriteFile(filepath.Join(folder, "job.sh"), []byte(jobScript), 0o644))
	return lab
}

func (l jobLab) step(name string, test func(jobLab)) {
	l.T.(*testing.T).Run(name, func(t *testing.T) { test(jobLab{l.For(t), l.folder}) })
}

func (l jobLab) headOnly() *rayv1.RayClusterSpec {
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
					VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: l.folder}},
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

func (l jobLab) createShared(spec *rayv1.RayClusterSpec) {
	l.T.Helper()
	cluster := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Spec: *spec}
	l.Must(l.Client.Create(l.T.Context(), cluster))
}

func (l jobLab) create(name string, mode rayv1.JobSubmissionMode, options ...jobOption) {
	l.T.Helper()
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: rayv1.RayJobSpec{
			SubmissionMode: mode, Entrypoint: "sh /lab/job.sh " + name, RayClusterSpec: l.headOnly(),
		},
	}
	for _, apply := range options {
		apply(job)
	}
	l.Must(l.Client.Create(l.T.Context(), job))
}

// end lets a job's script exit, now or as soon as it runs.
func (l jobLab) end(name string, code int) {
	l.T.Helper()
	l.Must(os.WriteFile(filepath.Join(l.folder, name+".exit"), fmt.Append(nil, code), 0o644))
}

func (l jobLab) read(file string) string {
	text, _ := os.ReadFile(filepath.Join(l.folder, file)) // Not yet written is empty.
	return string(text)
}

func (l jobLab) runs(name string) int { return strings.Count(l.read(name+".runs"), "\n") }

func (l jobLab) awaitRuns(name string, count int) {
	l.T.Helper()
	l.Eventually(fmt.Sprintf("run %d of %s", count, name), func() error {
		if runs := l.runs(name); runs != count {
			return fmt.Errorf("it has run %d times", runs)
		}
		return nil
	})
}

func (l jobLab) awaitState(name string, state rayv1.JobDeploymentStatus) *rayv1.RayJob {
	l.T.Helper()
	return harness.Await(l.Namespace, name, "be "+string(state), func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus == state
	})
}

func (l jobLab) awaitRunning(name string, run int) *rayv1.RayJob {
	l.T.Helper()
	l.awaitRuns(name, run)
	return harness.Await(l.Namespace, name, "run in Ray", func(job *rayv1.RayJob) bool {
		return job.Status.JobStatus == rayv1.JobStatusRunning
	})
}

// expect waits for both statuses to be final, and compares "STATE RAY-STATUS REASON failed=N runs=N".
func (l jobLab) expect(name, want string) *rayv1.RayJob {
	l.T.Helper()
	job := harness.Await(l.Namespace, name, "finish", func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus.Finished() && job.Status.Head == nil
	})
	status := job.Status
	got := fmt.Sprintf("%s %s %s failed=%d runs=%d", status.JobDeploymentStatus, status.JobStatus, status.Reason,
		*status.Failed, l.runs(name))
	if got = strings.Join(strings.Fields(got), " "); got != want {
		l.T.Fatalf("%s ended as %q, want %q; its message: %s", name, got, want, status.Message)
	}
	return job
}

const (
	ranAndSucceeded = "Complete SUCCEEDED failed=0 runs=1"
	ranAndFailed    = "Failed FAILED AppFailed failed=1 runs=1"
)

func (l jobLab) expectRecord(job *rayv1.RayJob, code int32) {
	l.T.Helper()
	attempt := job.Status.Attempts[len(job.Status.Attempts)-1]
	if attempt.ExitCode == nil || *attempt.ExitCode != code ||
		!strings.Contains(attempt.LogTail, job.Name+" is ending") {
		l.T.Errorf("the record of %s lacks exit code %d or the log's end: %+v", job.Name, code, attempt)
	}
}

func (l jobLab) expectLog(log string, texts ...string) {
	l.T.Helper()
	for _, text := range texts {
		if count := strings.Count(log, text); count != 1 {
			l.T.Errorf("%q is in the log %d times, want once:\n%s", text, count, log)
		}
	}
}

func (l jobLab) head(cluster string) *corev1.Pod {
	l.T.Helper()
	return &l.AwaitPods(rayv1.LabelNodeType+"=head,"+rayv1.LabelCluster+"="+cluster, 1)[0]
}

// askRay calls the dashboard from inside the head, which has the token.
func (l jobLab) askRay(cluster, path string, curlArgs ...string) string {
	l.T.Helper()
	script := `curl -sS -H "Authorization: Bearer $RAY_AUTH_TOKEN" "127.0.0.1:8265$0" "$@"`
	out, err := l.Exec(l.head(cluster).Name, append([]string{"bash", "-c", script, path}, curlArgs...)...)
	l.Must(err)
	return out
}

func (l jobLab) awaitInRay(job *rayv1.RayJob, status string) {
	l.T.Helper()
	l.Eventually(job.Name+" to be "+status+" in Ray", func() error {
		answer := l.askRay(job.Status.RayClusterName, "/api/jobs/"+job.Status.JobID)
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

func (l jobLab) expectUnchangedText(job *rayv1.RayJob) {
	l.T.Helper()
	want := `a  "b"|$HOME|/home/ray|sub|$(RAY_PORT) $$|#|it's ` + "`x`" + ` "q" $$ $(PYTHONUNBUFFERED_) é|1.10|true|`
	if got := l.read(job.Name + ".out"); got != want {
		l.T.Errorf("%s printed\n%s\nwant\n%s", job.Name, got, want)
	}
	inRay := l.askRay(job.Status.RayClusterName, "/api/jobs/"+job.Status.JobID)
	if !strings.Contains(inRay, job.Spec.Metadata["note"]) {
		l.T.Errorf("the metadata of %s changed: %s", job.Name, inRay)
	}
}
