package rayservice

import (
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestAnApplicationThatWasFoundFailingIsNotBlamedOnALaterEdit(t *testing.T) {
	other := func(module string) func(*rayv1.RayServiceSpec) {
		return func(spec *rayv1.RayServiceSpec) {
			spec.ServeConfigV2 += "- {name: other, import_path: '" + module + ":app'}\n"
		}
	}
	for name, tc := range map[string]struct{ meanwhile, next string }{
		"that leaves it alone":       {ray.AppDeployFailed, "mended"},
		"that tries to mend it, too": {ray.AppDeployFailed, "again"},
		"while Ray builds it":        {ray.AppDeploying, "mended"},
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t, other("first"))
			status := ray.AppDeployFailed
			w.active().editAnswer = func(all map[string]ray.Application) {
				all["other"] = ray.Application{Status: status}
			}
			w.run(5)
			w.edit(module("a"), other("mended"))
			w.run(30)
			status = tc.meanwhile
			w.run(2)
			w.edit(module("b"), other(tc.next))
			w.run(2)
			status = ray.AppDeployFailed
			w.run(60)
			w.wantDeploys(w.active(), "a", "a", "b")

			w.edit(module(failingModule), other(tc.next))
			w.until("the rollback", w.rolledBack)
			w.wantCause("rolled back: application app")
		})
	}
}

func TestAnEditThatLeavesAnUnverifiedApplicationAloneDoesNotVerifyIt(t *testing.T) {
	w := serving(t)
	w.edit(module(hangingModule))
	w.run(5)
	w.active().fail()
	w.run(3)
	w.edit(func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 += "target_capacity: 100\n" })
	w.run(5)
	w.active().fail()
	w.run(30)
	w.wantDeploys(w.active(), "a", hangingModule, hangingModule, "a")
}
