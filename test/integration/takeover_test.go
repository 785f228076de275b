package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/preflight"
	"github.com/remora-ray/remora/test/harness"
)

// workload describes, by kind and name, what a takeover must leave as it is.
func (r *replay) workload() map[string]string {
	r.T.Helper()
	found := map[string]string{}
	for kind, apiVersion := range map[string]string{
		"Pod": "v1", "Service": "v1", "Job": "batch/v1", "Ingress": "networking.k8s.io/v1", "RayCluster": "ray.io/v1",
	} {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(apiVersion)
		list.SetKind(kind + "List")
		r.Must(r.Client.List(r.T.Context(), list))
		for _, object := range list.Items {
			found[kind+"/"+object.GetName()] = fmt.Sprint(object.GetUID(), object.GetDeletionTimestamp(),
				object.GetLabels()[rayv1.LabelServe], object.Object["spec"])
		}
	}
	return found
}

// preflight returns the objects on which the report has that effect, and the exit status.
func (r *replay) preflight(effect preflight.Effect) (objects []string, status int) {
	r.T.Helper()
	output, status := r.Remora("preflight", "--json", "--watch-namespace="+r.Name)
	var report preflight.Report
	if err := json.Unmarshal([]byte(output), &report); err != nil {
		r.T.Fatalf("%v: %s", err, output)
	}
	for _, finding := range report.Objects {
		if finding.Effect == effect {
			objects = append(objects, finding.Kind+"/"+finding.Name)
		}
	}
	return objects, status
}

func (r *replay) awaitAdoption() {
	r.T.Helper()
	ours := func(conditions []metav1.Condition) bool {
		return meta.FindStatusCondition(conditions, rayv1.ConditionStalled) != nil
	}
	for name := range r.workload() {
		if name, isCluster := strings.CutPrefix(name, "RayCluster/"); isCluster {
			harness.Await(r.Namespace, name, "be adopted", func(cluster *rayv1.RayCluster) bool {
				return ours(cluster.Status.Conditions)
			})
		}
	}
	for _, job := range r.jobs {
		if job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusInitializing {
			r.ReadyPod(job.Status.RayClusterStatus.Head.PodName)
		}
		harness.Await(r.Namespace, job.Name, "be followed", func(job *rayv1.RayJob) bool {
			return job.Status.Head != nil || job.Status.JobDeploymentStatus.Finished()
		})
	}
	harness.Await(r.Namespace, "greeter", "be adopted", func(service *rayv1.RayService) bool {
		return ours(service.Status.Conditions)
	})
}

func TestATakeoverFromKubeRayRestartsNothingAndRunsNothingAgain(t *testing.T) {
	t.Parallel()
	r := replayKubeRay(NewEnv(t))
	before, service := r.workload(), harness.Get[rayv1.RayService](r.Namespace, "greeter").Status
	// Another test's operator may hold a Lease, which preflight rightly reports.
	_, status := r.preflight(preflight.Restart)
	if status != preflight.ExitSafe && status != preflight.ExitKubeRayRuns {
		t.Errorf("preflight ended with %d", status)
	}

	r.StartOperator("--submitter-image=submitter")
	r.awaitAdoption()
	r.Consistently("the workload staying as it was", 2*time.Second, func() error {
		after := r.workload()
		delete(after, "Service/sidecar-head-svc") // That job has only now begun to run.
		if diff := cmp.Diff(before, after); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
	now := harness.Get[rayv1.RayService](r.Namespace, "greeter").Status
	if now.ServiceStatus != rayv1.ServiceRunning ||
		now.PendingServiceStatus.RayClusterName != service.PendingServiceStatus.RayClusterName {
		t.Errorf("the service does not go on with its upgrade: %+v", now)
	}
	r.requireKubeRaysHashes()

	for _, job := range r.jobs {
		r.report(&job, ray.JobSucceeded)
	}
	r.CompleteJob("default")
	for _, job := range r.jobs {
		done := harness.Await(r.Namespace, job.Name, "succeed", func(job *rayv1.RayJob) bool {
			return job.Status.JobStatus == rayv1.JobStatusSucceeded
		})
		resubmitted := slices.ContainsFunc(r.dashboards[job.Status.RayClusterName].Submissions(),
			func(s ray.Submission) bool { return s.ID == job.Status.JobID })
		if resubmitted || done.Status.JobID != job.Status.JobID || *done.Status.Failed != 0 {
			t.Errorf("%s ran again: %+v", job.Name, done.Status)
		}
	}
}

// requireKubeRaysHashes holds the way back open: KubeRay replaces whatever has another hash.
func (r *replay) requireKubeRaysHashes() {
	r.T.Helper()
	for _, name := range []string{"recreate", "pending"} {
		cluster := harness.Get[rayv1.RayCluster](r.Namespace, name)
		head := r.Pods("ray.io/node-type=head,ray.io/cluster=" + name)[0]
		if head.Annotations[rayv1.AnnotationRecreateHash] != rayspec.RecreateHash(&cluster.Spec) ||
			head.Annotations[rayv1.AnnotationTemplateHash] == "" {
			r.T.Errorf("the head of %s has %v", name, head.Annotations)
		}
	}
}

func TestPreflightNamesExactlyWhatATakeoverThenReplaces(t *testing.T) {
	t.Parallel()
	r := replayKubeRay(NewEnv(t))
	harness.Edit(r.Namespace, "recreate", func(cluster *rayv1.RayCluster) {
		cluster.Spec.HeadGroupSpec.Template.Spec.Containers[0].Image = "newer"
	})
	harness.Edit(r.Namespace, "greeter", func(service *rayv1.RayService) {
		service.Spec.RayClusterSpec.RayVersion = "2.54.1"
	})
	harness.Edit(r.Namespace, "pending", spoil)

	restarts, status := r.preflight(preflight.Restart)
	refusals, _ := r.preflight(preflight.Refusal)
	// The two jobs run on the cluster that is recreated.
	wantRestarts := []string{"RayCluster/recreate", "RayJob/http", "RayJob/interactive", "RayService/greeter"}
	want := []any{wantRestarts, []string{"RayCluster/pending"}, preflight.ExitUnsafe}
	if diff := cmp.Diff(want, []any{restarts, refusals, status}); diff != "" {
		t.Errorf("restarts, refusals and exit status (-want +got):\n%s", diff)
	}

	before, pending := r.workload(),
		harness.Get[rayv1.RayService](r.Namespace, "greeter").Status.PendingServiceStatus.RayClusterName
	r.StartOperator()
	r.Eventually("the pods of those two, and no others, to be replaced", func() error {
		after := r.workload()
		for name := range before {
			doomed := strings.HasPrefix(name, "Pod/recreate-") || strings.HasPrefix(name, "Pod/"+pending)
			if _, kept := after[name]; strings.HasPrefix(name, "Pod/") && kept == doomed {
				return fmt.Errorf("%s kept = %t", name, kept)
			}
		}
		return nil
	})
	harness.Await(r.Namespace, "pending", "be refused", func(cluster *rayv1.RayCluster) bool {
		return strings.Contains(cluster.Status.Cause, "labels")
	})
}

func TestPreflightNeedsOnlyTheRightsThatTheManualNames(t *testing.T) {
	t.Parallel()
	r := replayKubeRay(NewEnv(t))
	r.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: preflight}
rules:
  - apiGroups: ["", ray.io, networking.k8s.io, apps, coordination.k8s.io]
    resources: [rayclusters, rayjobs, rayservices, raycronjobs, pods, services, ingresses, networkpolicies,
      deployments, leases]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: preflight}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: preflight}
subjects: [{kind: User, name: reader}]
`)
	config := AdminConfig()
	config.Impersonate.UserName = "reader"
	var report *preflight.Report
	r.Eventually("the Role to take effect", func() (err error) {
		report, err = preflight.Check(t.Context(), config, preflight.Options{Namespaces: []string{r.Name}})
		return err
	})
	var text strings.Builder
	r.Must(report.Print(&text))
	// The recording has a Job, an autoscaler's account and a token, none of which this user sees.
	invented := regexp.MustCompile(`(\bJob|ServiceAccount|Role|RoleBinding|Secret) \S+ is created`)
	if report.ExitStatus() != preflight.ExitSafe || len(report.Objects) != 13 || invented.MatchString(text.String()) ||
		!strings.Contains(text.String(), "these kinds were not looked at: Job, ServiceAccount") {
		t.Errorf("got:\n%s", &text)
	}
}

// spoil makes a cluster invalid in a way that its CRD lets through.
func spoil(cluster *rayv1.RayCluster) {
	cluster.Spec.HeadGroupSpec.Labels = map[string]string{"not a key": ""}
}
