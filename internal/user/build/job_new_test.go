package build

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestAJobThatTheOperatorSubmitsHasItsAdditionsAndGetsItsSecrets(t *testing.T) {
	job, err := Job(JobOptions{
		ClusterOptions: ClusterOptions{Name: "x", Secrets: []string{"wandb"}}, ExistingCluster: "dev",
		Entrypoint: "true", RuntimeEnvYAML: "{env_vars: {A: 1.10}, pip: [Scikit_Learn==1, tqdm]}",
		Additions: Additions{Env: map[string]string{"B": "no"}, Pip: []string{"scikit-learn[all] >= 2"}},
	})
	got := []any{err, job.Spec.SubmissionMode, job.Annotations[rayv1.AnnotationEnvSecrets], job.Spec.RuntimeEnvYAML}
	want := []any{
		nil, rayv1.HTTPMode, "wandb", "env_vars:\n  A: \"1.10\"\n  B: \"no\"\npip:\n- tqdm\n- scikit-learn[all] >= 2\n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
