package config

import (
	"strings"
	"testing"
)

func TestAConfigFileThatWouldSpoilEveryPodIsRefusedByKey(t *testing.T) {
	for text, want := range map[string]string{
		"defaultPodLabels: {team: ML research}": "defaultPodLabels: Invalid value",
		"defaultPodLabels: {my team: a}": "defaultPodLabels: Invalid value: " +
			"\"my team\"",
		"defaultPodAnnotations: {cost centre: a b}":                        "defaultPodAnnotations: Invalid value",
		"defaultContainerEnvs: [{name: KEY=hunter2}]":                      "defaultContainerEnvs[0].name",
		"defaultContainerEnvs: [{name: A, value: hunter2, valueFrom: {}}]": "defaultContainerEnvs[0].valueFrom",
		"headSidecarContainers: [{name: Fluent Bit, image: x}]":            "headSidecarContainers[0].name",
		"headSidecarContainers: [{name: a}]":                               "headSidecarContainers[0].image",
		"workerSidecarContainers: [{name: a, image: x}, {name: a, image: z}]": "workerSidecarContainers[1].name: " +
			"Duplicate",
	} {
		_, err := parse(nil, configFile(t, configHeader+text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
