package sweep

import (
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestARerunHasThePlaceOfItsSetting(t *testing.T) {
	plan, err := NewPlan("lr", "run {lr}", []Setting{{"lr": "1"}, {"lr": "2"}, {"lr": "3"}}, 0)
	if err != nil {
		t.Fatal(err)
	}
	var s Sweep
	for _, trial := range append(plan.Trials, Trial{Name: "lr-2-again", Setting: Setting{"lr": "2"}}) {
		s.Jobs = append(s.Jobs, plan.Job(&rayv1.RayJob{}, trial))
	}
	s.Jobs[1].Status.JobDeploymentStatus = rayv1.JobDeploymentStatusFailed
	if got, want := s.describe(s.Jobs[3]), "lr-2-again (2 of 3)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
