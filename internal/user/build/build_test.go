package build

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/user/view"
)

func TestAnImageAndAVersionCompleteEachOther(t *testing.T) {
	for given, want := range map[[2]string][2]string{
		{}:                                      {"2.54.0", "rayproject/ray:2.54.0"},
		{"2.46.0", ""}:                          {"2.46.0", "rayproject/ray:2.46.0"},
		{"", "mirror.example/ray:2.50.1-py311"}: {"2.50.1", "mirror.example/ray:2.50.1-py311"},
		{"", "team/xray:2.1.0"}:                 {"", "team/xray:2.1.0"},
	} {
		cluster, err := Cluster(ClusterOptions{Name: "x", RayVersion: given[0], Image: given[1]})
		got := [2]string{cluster.Spec.RayVersion, cluster.Spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image}
		if err != nil || got != want {
			t.Errorf("%q gave %q and %v, want %q", given, got, err, want)
		}
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	group := func(options GroupOptions) ClusterOptions {
		return ClusterOptions{Name: "x", WorkerGroups: []GroupOptions{options}}
	}
	for want, options := range map[string]ClusterOptions{
		"name: Required":                    {},
		"metadata.name: Invalid":            {Name: "My_Cluster"},
		"head.cpu: Invalid value: \"two\"":  {Name: "x", Head: NodeOptions{CPU: "two"}},
		"head.cpu: Invalid value: \"-1\"":   {Name: "x", Head: NodeOptions{CPU: "-1"}},
		"head.memory: Invalid value: \"1e9": {Name: "x", Head: NodeOptions{Memory: "1e999999999"}},
		"is a number of bytes":              {Name: "x", Head: NodeOptions{Memory: "16"}},
		"ray-version: Invalid":              {Name: "x", RayVersion: "2 54"},
		"gpu: Invalid value: \"0.5\"":       group(GroupOptions{NodeOptions: NodeOptions{GPU: "0.5"}}),
		"gke-tpu-topology]: Required":       group(GroupOptions{NodeOptions: NodeOptions{TPU: "4"}}),
		"above worker-groups[0].max-replicas (2)": group(GroupOptions{
			Replicas: new(int32(3)), MaxReplicas: new(int32(2)),
		}),
		"num-of-hosts": group(GroupOptions{NumOfHosts: new(int32(0))}),
	} {
		_, err := Cluster(options)
		if refused, ok := errors.AsType[*view.RefusedError](err); !ok || !strings.Contains(refused.Reason, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnyTextMakesAValidJobName(t *testing.T) {
	for text, want := range map[string]string{
		"Mes Données": "mes-donnees-", "日本語": "job-", "2026_run": "job-2026-run-", "/": "job-",
		strings.Repeat("abcd-", 20): "abcd-",
	} {
		name := NewJobName(text)
		if !strings.HasPrefix(name, want) || len(validate.Name(name, validate.MaxJobName)) > 0 {
			t.Errorf("%q gave %q", text, name)
		}
	}
}

func TestACopyOfAJobBelongsToNobodyAndKeepsAShortName(t *testing.T) {
	job := &rayv1.RayJob{}
	err := yaml.UnmarshalStrict(
		[]byte(`{metadata: {name: x, labels: {team: a, ray.io/cronjob-name: c},
		annotations: {argocd.argoproj.io/tracking-id: t}},
		spec: {jobId: fixed}, status: {jobStatus: FAILED}}`), job)
	if err != nil {
		t.Fatal(err)
	}
	again := CopyJob(CopyJob(job))
	got := []any{len(again.Name), again.Labels, again.Annotations, again.Spec.JobID, again.Status.JobStatus}
	want := []any{
		len("x-abcde"), map[string]string{"team": "a"}, map[string]string{annotationFirstRun: "x"}, "",
		rayv1.JobStatus(""),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
