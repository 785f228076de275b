package rayservice

import (
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestEachConfigCanBeTriedOnANewCluster(t *testing.T) {
	for name, strategy := range map[string]edits{"at once": nil, "in steps": {incremental(50, 25)}} {
		t.Run(name, func(t *testing.T) {
			w := serving(t, strategy...)
			first := w.active()
			w.dropNoRequest()
			w.edit(configOnNewCluster, func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 += "# the same\n" })
			w.settle()
			w.edit(module(failingModule))
			w.settle()
			w.wantCause("rolled back", "no weights")
			w.edit(module("a"))
			w.settle()
			if w.wantDeploys(first, "a"); w.active() != first || w.service.Status.Cause != "" {
				t.Fatalf("%s is active: %s", w.active().object.Name, w.service.Status.Cause)
			}

			w.edit(module("b"))
			w.settle()
			if w.wantOnly("one", "b"); w.active() == first {
				t.Error("the config was sent in place")
			}
		})
	}
}

func TestALostSecretDoesNotLetAConfigSkipItsNewCluster(t *testing.T) {
	w := serving(t, configOnNewCluster)
	first := w.active()
	w.dropNoRequest()
	first.secret = nil
	w.restartOperator()
	w.settle()
	first.secret = nil
	w.edit(module(failingModule))
	w.settle()
	if w.wantCause("rolled back"); w.active() != first {
		t.Error("the cluster was replaced")
	}
}

func TestAConfigGoesInPlaceIfNoSecondClusterCanRun(t *testing.T) {
	for why, start := range map[string]func() *world{
		"upgrades are off": func() *world {
			w := serving(t)
			w.settings.UpgradeByDefault = false
			return w
		},
		"the volume claim state": func() *world { return serving(t, onClaim) },
		"Kueue": func() *world {
			k := underKueue(t)
			k.wantAsAdmitted("one")
			return k.world
		},
	} {
		w := start()
		first := w.active()
		w.edit(configOnNewCluster, module("b"))
		w.settle()
		w.wantDeploys(first, "a", "b")
		if ignored := ignoredIn(w); !strings.Contains(ignored, "serveConfigUpdate") || !strings.Contains(ignored, why) {
			t.Errorf("%s: EditIgnored says %q", why, ignored)
		}
	}
}

func TestAStrategyThatContradictsItselfIsRefused(t *testing.T) {
	for field, edit := range map[string]edits{
		"serveConfigUpdate":       {configOnNewCluster, upgradeBy(rayv1.RayServiceUpgradeNone)},
		"progressDeadlineSeconds": {noRollback, deadline(30)},
	} {
		w := serving(t)
		w.edit(edit...)
		w.run(1)
		w.wantCause("spec.upgradeStrategy." + field)
	}
}
