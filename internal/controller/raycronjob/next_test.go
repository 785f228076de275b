package raycronjob

import (
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestTheStatusNamesTheTickThatRunsNext(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		schedule, zone string
		edit           func(*world)
		want           string
	}{
		"in UTC":                 {schedule: "30 2 * * *", want: "2026-03-29 02:30"},
		"past a skipped hour":    {schedule: "30 2 * * *", zone: "Europe/Paris", want: "2026-03-30 00:30"},
		"counted from its start": {schedule: "@every 5h", want: "2026-03-28 15:00"},
		"in the operator's zone": {"30 2 * * *", "", func(c *world) { c.settings.Zone = tokyo }, "2026-03-28 17:30"},
		"suspended":              {"@daily", "", func(c *world) { c.cronJob.Spec.Suspend = true }, ""},
		"invalid":                {"@daily", "", func(c *world) { c.cronJob.Spec.Schedule = "often" }, ""},
		"while a tick waits": {"@hourly", "", func(c *world) {
			c.cronJob.Spec.ConcurrencyPolicy = rayv1.ForbidConcurrent
		}, "2026-03-28 13:00"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newWorld(test.schedule, test.zone, "2026-03-28 00:00")
			c.runUntil("2026-03-28 06:00")
			if test.edit != nil {
				test.edit(c)
			}
			c.pass(at("2026-03-28 12:10"))
			got := ""
			if next := c.cronJob.Status.NextScheduleTime; next != nil {
				got = next.UTC().Format("2006-01-02 15:04")
			}
			if got != test.want {
				t.Errorf("the next tick is %q, want %q", got, test.want)
			}
		})
	}
}
