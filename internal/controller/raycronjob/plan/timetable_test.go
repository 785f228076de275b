package plan

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/test/fixture"
)

func TestMain(m *testing.M) {
	fixture.SeedProperties(20260301)
	m.Run()
}

func at(text string) time.Time {
	moment, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return moment
}

func TestTheLatestTickIsTheOneThatAWalkThroughAllOfThemEndsOn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schedule := rapid.SampledFrom([]string{
			"*/7 * * * *", "30 1,2 * * *", "0 0 * * SUN", "59 23 1,31 * *", "@every 100m",
		}).Draw(t, "schedule")
		zone := rapid.SampledFrom([]string{
			"UTC", "Europe/London", "America/New_York", "America/Santiago", "Asia/Kathmandu",
		}).Draw(t, "zone")
		parsed, problems := validate.CronJob(&rayv1.RayCronJob{
			ObjectMeta: metav1.ObjectMeta{Name: "nightly"},
			Spec: rayv1.RayCronJobSpec{Schedule: schedule, TimeZone: &zone, JobTemplate: rayv1.RayJobSpec{
				Entrypoint: "true", ClusterSelector: map[string]string{rayv1.LabelCluster: "shared"},
			}},
		}, validate.Limits{})
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		seconds := func(name string) time.Duration {
			return time.Duration(rapid.IntRange(0, 20*86400).Draw(t, name)) * time.Second
		}
		since := at(rapid.SampledFrom([]string{
			"2026-03-01 00:00", "2026-03-20 00:00", "2026-08-25 00:00", "2026-10-20 00:00",
		}).Draw(t, "month")).Add(seconds("since"))
		ticks, now := timetable{parsed, time.UTC}, since.Add(seconds("downtime"))

		var want time.Time
		for tick := ticks.next(since); !tick.After(now); tick = ticks.next(tick) {
			want = tick
		}
		if got, _ := ticks.latest(since, now); !got.Equal(want) {
			t.Fatalf("latest(%v, %v) = %v, want %v", since, now, got, want)
		}
	})
}
