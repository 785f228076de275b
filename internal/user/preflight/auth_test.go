package preflight

import (
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

func TestWhatWillBeClosedIsNamed(t *testing.T) {
	const (
		next     = "its next cluster will be closed"
		job      = "{entrypoint: run, rayClusterSpec: " + clusterSpec + "}"
		service  = "{serveConfigV2: 'applications: [{import_path: a.b}]', rayClusterConfig: " + clusterSpec + "}"
		ranOpen  = "status: {authMode: disabled}\nspec: " + clusterSpec
		selector = "spec: {entrypoint: run, clusterSelector: {ray.io/cluster: other}}"
	)
	disabled := strings.Replace(job, "{headGroupSpec", "{authOptions: {mode: disabled}, headGroupSpec", 1)
	ownToken := strings.Replace(disabled, "mode: disabled", "secretName: team", 1)
	serviceWithToken := "{serveConfigV2: 'applications: [{import_path: a.b}]', rayClusterConfig: " +
		strings.Replace(clusterSpec, "{", "{rayVersion: 2.54.0, authOptions: {mode: token}, ", 1) + "}"
	for name, test := range map[string]struct {
		object change.Object
		note   string
	}{
		"a job":              {parse[rayv1.RayJob](t, "spec: "+job), next},
		"a schedule":         {parse[rayv1.RayCronJob](t, "spec: {schedule: '@daily', jobTemplate: "+job+"}"), next},
		"a service":          {parse[rayv1.RayService](t, "spec: "+service), next},
		"a new cluster":      {parse[rayv1.RayCluster](t, "spec: "+clusterSpec), "has never run, and will be closed"},
		"a cluster that ran": {parse[rayv1.RayCluster](t, ranOpen), "it stays open"},
		"a job that is open": {parse[rayv1.RayJob](t, "spec: "+disabled), ""},
		"a job's own token":  {parse[rayv1.RayJob](t, "spec: "+ownToken), "before Ray 2.52 with a NetworkPolicy"},
		"a service's own":    {parse[rayv1.RayService](t, "spec: "+serviceWithToken), "its token and a NetworkPolicy"},
		"a job on a cluster": {parse[rayv1.RayJob](t, selector), ""},
		"a finished job":     {parse[rayv1.RayJob](t, "status: {jobDeploymentStatus: Complete}\nspec: "+job), ""},
	} {
		for _, noDefault := range []bool{false, true} {
			options := Options{Manifest: manifest.Options{NoDefaultToken: noDefault}}
			notes := strings.Join(findings(inventoryOf(test.object), options, now)[0].Notes, "; ")
			want := test.note != "" && !noDefault
			if strings.Contains(notes, "closed") != want || want && !strings.Contains(notes, test.note) {
				t.Errorf("%s, with no default token %t: got %q", name, noDefault, notes)
			}
		}
	}
}
