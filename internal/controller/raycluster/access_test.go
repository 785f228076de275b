package raycluster

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

func (w *world) answer(access rayquery.Access) {
	w.access = rayquery.AccessAnswer{Access: access}
	w.converge()
}

func (w *world) requireControlPolicy(want bool) {
	w.t.Helper()
	if has := w.children[childKey{"NetworkPolicy", "c-control-ports"}] != nil; has != want {
		w.t.Fatalf("has the control policy: %t, want %t", has, want)
	}
}

func TestEachRunOfAHeadIsPolledOnceWhetherItIsClosed(t *testing.T) {
	w := runningWorld(t, "")
	w.requireCondition(rayv1.ConditionClosed, false, rayv1.ReasonNoAnswer)
	w.answer(rayquery.AccessNeedsToken)
	w.requireCondition(rayv1.ConditionClosed, true, rayv1.ReasonTokenRequired)
	w.access = rayquery.AccessAnswer{} // A new leader knows nothing.
	if w.reconcile() || w.accessPoll != nil || len(w.cluster.Status.Warnings) > 0 {
		t.Fatalf("polls %+v, and warns of %q", w.accessPoll, w.cluster.Status.Warnings)
	}
	w.requireControlPolicy(false)

	w.evict(w.head())
	w.converge()
	w.requireCondition(rayv1.ConditionClosed, false, rayv1.ReasonNoAnswer)
	if w.accessPoll == nil {
		t.Error("the new head is not polled")
	}
}

func TestAnOpenClusterSaysWhy(t *testing.T) {
	disabled, byDefault, edited := runningWorld(t, open), newWorld(t, ""), runningWorld(t, open)
	byDefault.settings.Manifest.NoDefaultToken = true
	edited.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions.Mode = rayv1.AuthModeToken })
	for w, reason := range map[*world]string{
		disabled: rayv1.ReasonAuthDisabled, byDefault: rayv1.ReasonStartedWithoutToken,
		edited: rayv1.ReasonStartedWithoutToken,
	} {
		w.answer(rayquery.AccessOpen)
		w.requireCondition(rayv1.ConditionClosed, false, reason)
		w.requireWarning("the cluster is open")
		w.requireControlPolicy(false)
	}
}

func TestAHeadThatDoesNotAnswerIsNotCalledClosed(t *testing.T) {
	for fields, warnings := range map[string]int{"": 0, open: 1} {
		w := runningWorld(t, fields)
		w.access.FailingSince = w.now
		w.converge()
		w.requireCondition(rayv1.ConditionClosed, false, rayv1.ReasonNoAnswer)
		w.access = rayquery.AccessAnswer{}
		if w.reconcile() || len(w.cluster.Status.Warnings) != warnings {
			t.Errorf("%q: a new leader writes, or the warnings are %q", fields, w.cluster.Status.Warnings)
		}
	}
}

func TestTheHeadAndNotRayVersionDecidesOnTheControlPolicy(t *testing.T) {
	for _, version := range []string{"", "2.39.0", "2.54.0"} {
		for access, old := range map[rayquery.Access]bool{rayquery.AccessOpen: true, rayquery.AccessNeedsToken: false} {
			w := newWorld(t, twoWorkers)
			w.cluster.Spec.RayVersion = version
			w.converge()
			kinds := make([]string, len(w.writes))
			for i, write := range w.writes {
				kinds[i] = change.Kind(write.Object)
			}
			early := slices.Contains(kinds[:slices.Index(kinds, "Pod")], "NetworkPolicy")
			if early != (version != "2.54.0") {
				t.Errorf("rayVersion %q: wrote %v", version, kinds)
			}
			w.answer(access)
			w.requireControlPolicy(old)
			if !old {
				continue
			}
			w.requireCondition(rayv1.ConditionClosed, false, rayv1.ReasonRayTooOld)
			w.requireWarning("NetworkPolicy c-control-ports keeps the others out")
			w.access = rayquery.AccessAnswer{}
			w.replacePods()
			w.requireControlPolicy(true)
		}
	}
}

const ownSecret = "authOptions: {secretName: team}\n"

func TestANewClusterWithItsOwnTokenGetsTheControlPolicyToo(t *testing.T) {
	for _, version := range []string{"", "2.39.0", "2.54.0"} {
		w := newWorld(t, ownSecret)
		w.cluster.Spec.RayVersion = version
		w.converge()
		w.requireControlPolicy(version != "2.54.0")
		w.answer(rayquery.AccessOpen)
		w.requireControlPolicy(true)
		w.access = rayquery.AccessAnswer{Access: rayquery.AccessNeedsToken}
		w.replacePods()
		w.requireControlPolicy(false)
	}
}

func TestTheDecisionAboutPoliciesIsMadeOnce(t *testing.T) {
	for name, happen := range disruptions {
		for _, noDefault := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/", noDefault), func(t *testing.T) {
				w := newWorld(t, "authOptions: {}")
				w.settings.Manifest.NoDefaultToken = noDefault
				w.converge()
				w.settings.Manifest.NoDefaultToken = !noDefault
				happen(w)
				w.replacePods()
				w.answer(rayquery.AccessOpen)
				w.requireControlPolicy(!noDefault)
			})
		}
	}
}

func TestNamingTheDefaultTokensSecretKeepsTheControlPolicy(t *testing.T) {
	w := runningWorld(t, "")
	w.answer(rayquery.AccessOpen)
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions = &rayv1.AuthOptions{SecretName: new("c")} })
	w.converge()
	w.requireControlPolicy(true)
}

func TestANewServicesClusterWithItsOwnTokenGetsThePolicyForItsReplicas(t *testing.T) {
	for fields, want := range map[string]bool{ownSecret: true, "authOptions: {mode: token}": true, open: false} {
		w := newWorld(t, fields)
		w.cluster.Labels = map[string]string{rayv1.LabelOriginatedKind: rayv1.KindRayService}
		w.converge()
		if has := w.children[childKey{"NetworkPolicy", "c-replica-ports"}] != nil; has != want {
			t.Errorf("%q: has the policy: %t", fields, has)
		}
	}
}

func TestTheControlPolicyGivesWayToOneThatIsStricter(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	w.answer(rayquery.AccessOpen)
	w.policies = []*networkingv1.NetworkPolicy{
		{Spec: networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{"Ingress"}}},
	}
	w.converge()
	w.requireControlPolicy(false)
	w.policies = nil
	w.converge()
	w.requireControlPolicy(true)
}

func TestThroughTheAPIServerAnUnknownRayIsPolledFirst(t *testing.T) {
	w := newWorld(t, "")
	w.cluster.Spec.RayVersion, w.settings.Manifest.CallsThroughAPIServer = "", true
	w.converge()
	w.requireControlPolicy(false)
	w.answer(rayquery.AccessOpen)
	w.requireControlPolicy(true)
}

func TestAServicesClusterWithATokenKeepsAPolicyForItsReplicas(t *testing.T) {
	w := newWorld(t, "")
	w.cluster.Spec.RayVersion, w.cluster.Labels = "", map[string]string{rayv1.LabelOriginatedKind: rayv1.KindRayService}
	w.converge()
	w.requireControlPolicy(true)
	w.answer(rayquery.AccessNeedsToken)
	w.access = rayquery.AccessAnswer{}
	w.replacePods()
	w.requireControlPolicy(false)
	made := w.written(change.VerbCreate, "NetworkPolicy")
	if !slices.Equal(made, []string{"c-control-ports", "c-replica-ports"}) {
		t.Errorf("made %v", made)
	}
}

func TestAHeadThatNeverGetsReadyIsPolledToo(t *testing.T) {
	w := newWorld(t, "")
	w.rest()
	w.start(w.head())
	w.change(w.head(), func(pod *corev1.Pod) { pod.Status.Conditions = nil })
	w.access = rayquery.AccessAnswer{Access: rayquery.AccessOpen}
	w.reconcile()
	w.rest()
	w.requireControlPolicy(true)
	w.requireCondition(rayv1.ConditionClosed, false, rayv1.ReasonRayTooOld)
}
