package plugin

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func dryCluster(t *testing.T, stdin string, flags ...string) (cluster rayv1.RayCluster) {
	t.Helper()
	stdout, stderr, status := offline(t, stdin, append([]string{"create", "cluster", "c", "--dry-run"}, flags...)...)
	if err := yaml.UnmarshalStrict([]byte(stdout), &cluster); err != nil || status != 0 {
		t.Fatalf("%q: status %d, %v: %s", flags, status, err, stderr)
	}
	return cluster
}

func TestPairsArriveAsTyped(t *testing.T) {
	for typed, want := range map[string]map[string]string{
		`resources="{\"w\":1}"`:                        {"resources": `"{\"w\":1}"`},
		`resources="{\"a\": 1, \"b\": 2}",num-cpus=0`:  {"resources": `"{\"a\": 1, \"b\": 2}"`, "num-cpus": "0"},
		`num-cpus=0, system-config='{"a":"b,c=d"}',e=`: {"num-cpus": "0", "system-config": `'{"a":"b,c=d"}'`, "e": ""},
		`worker-port-list=1,2,num-cpus=$N`:             {"worker-port-list": "1,2", "num-cpus": "$N"},
		`"a=b,c=""d""",e=f`:                            {"a": `b,c="d"`, "e": "f"},
		`resources={"a":1,"b":2}`:                      {"resources": `'{"a":1,"b":2}'`},
	} {
		cluster := dryCluster(t, "", "--worker-ray-start-params", typed)
		if diff := cmp.Diff(want, cluster.Spec.WorkerGroupSpecs[0].RayStartParams); diff != "" {
			t.Errorf("%s\n%s", typed, diff)
		}
	}
	cluster := dryCluster(t, "", "--annotations", `a=it's,b=say "hi"`, "--annotations", `c="x"`)
	if diff := cmp.Diff(map[string]string{"a": "it's", "b": `say "hi"`, "c": `"x"`}, cluster.Annotations); diff != "" {
		t.Error(diff)
	}
}

func TestTheTokenIsLeftToTheOperatorUnlessItIsChosen(t *testing.T) {
	for _, c := range []struct {
		flag, file string
		want       *rayv1.AuthOptions
	}{
		{"--labels=a=b", "name: c", nil},
		{"--token-auth", "token-auth: true", &rayv1.AuthOptions{Mode: rayv1.AuthModeToken}},
		{"--token-auth=false", "token-auth: false", &rayv1.AuthOptions{Mode: rayv1.AuthModeDisabled}},
	} {
		for _, cluster := range []rayv1.RayCluster{dryCluster(t, "", c.flag), dryCluster(t, c.file, "--file=-")} {
			if diff := cmp.Diff(c.want, cluster.Spec.AuthOptions); diff != "" {
				t.Errorf("%s\n%s", c.flag, diff)
			}
		}
	}
}

func TestABadValueIsRefusedByItsFlag(t *testing.T) {
	for flag, want := range map[string]string{
		"--worker-memory=0":                                  "must be above 0",
		"--head-memory=512m":                                 "such as 512Mi",
		"--head-memory=4GB":                                  "such as 512Mi",
		"--head-ephemeral-storage=0Gi":                       "must be above 0",
		"--head-cpu=2Gi":                                     "a number of CPUs",
		"--worker-cpu=1k":                                    "a number of CPUs",
		"--head-cpu=0":                                       "num-cpus",
		"--worker-gpu=1Gi":                                   "whole number",
		"--worker-ray-start-params=--num-cpus=1":             "without its leading dashes",
		"--head-ray-start-params=num cpus=1":                 "not the name of a flag",
		"--head-ray-start-params=num-cpus=0.5":               "whole number",
		"--head-ray-start-params=redis-password='hunter2":    "not closed",
		"--head-ray-start-params=labels=a":                   "[labels]: Forbidden",
		"--worker-replicas=100000":                           "(100000) must be at most 19999",
		"--worker-min-replicas=100000":                       "(100000) must be at most 19999",
		"--num-of-hosts=0":                                   "at least 1",
		"--labels=team=ML research":                          "ML research",
		"--worker-node-selectors=a=b c":                      "b c",
		"--image=https://user:hunter2@registry.example/team": "must be a name",
		"--ray-version=2.54 gpu":                             "must be a version",
		"--service-account=My Account":                       "lower-case",
		"--autoscaler=yes":                                   "v2",
	} {
		name, _, _ := strings.Cut(flag, "=")
		for _, command := range [][]string{{"create", "cluster", "c", flag}, {"job", "submit", flag, "--", "true"}} {
			_, stderr, status := offline(t, "", command...)
			if status != 1 || !strings.Contains(stderr, name) || !strings.Contains(stderr, want) ||
				strings.Contains(stderr, "hunter2") {
				t.Errorf("%q: status %d and %q, want %q", command, status, stderr, want)
			}
		}
	}
}

func TestAValueOfTheWrongSortInAFileIsRefusedInPlainWords(t *testing.T) {
	for file, want := range map[string]string{
		"worker-groups: [{replicas: 2.5}]": "replicas must be a whole number",
		`worker-groups: [{replicas: "2"}]`: "line 1: expected a whole number",
		`token-auth: "false"`:              "line 1: expected true or false",
		"worker-groups: {name: a}":         "line 1: expected a list",
		"head: 4":                          "line 1: expected a mapping",
		"head: {memory: 0}":                "head.memory: Invalid value",
	} {
		_, stderr, status := offline(t, file, "create", "cluster", "c", "--file=-")
		if status != 1 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d and %q, want %q", file, status, stderr, want)
		}
	}
}
