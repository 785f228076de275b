package validate

import "testing"

func TestWhatAnOldRayCannotReadIsRefused(t *testing.T) {
	const (
		oldest, image = "rayVersion: 2.39.0, ", `image: "ray:2.39.0-gpu"`
		cpus          = `rayStartParams: {num-cpus: "1"}`
		redis         = "gcsFaultToleranceOptions: {redisAddress: r, redisUsername: {value: u}}"
	)
	for _, c := range []clusterCase{
		{spec: oldest + autoscaled, headRay: image, head: cpus, group: cpus},
		{spec: oldest + autoscaled, headRay: `image: "ray:2.54.0"`},
		{spec: oldest + autoscaled + "autoscalerOptions: {image: newer}", headRay: image},
		{spec: oldest, headRay: image},
		{
			spec: "rayVersion: 2.44.1, " + autoscaled, headRay: `image: "ray:2.44.1"`, head: cpus,
			want: "[0].rayStartParams: Required",
		},
		{
			spec: oldest + autoscaled, headRay: image, head: cpus, group: "rayStartParams: {}",
			want: "limits[cpu]: Required",
		},
		{spec: oldest + redis, headRay: image, want: "redisUsername: Forbidden"},
	} {
		var findings []string
		for _, err := range Cluster(c.build(t), Limits{}) {
			findings = append(findings, err.Error())
		}
		c.require(t, findings)
	}
}
