package plan

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
)

func FuzzTheLatestTickIsTheLastThatWalkingWouldReach(f *testing.F) {
	f.Add("*/7 * * * *", uint32(0), uint16(100))
	f.Add("30 2 * * *", uint32(87*24*3600), uint16(3000)) // Over the night in which 2:30 does not exist.
	f.Add("@every 90s", uint32(17), uint16(10))
	f.Add("0 0 29 2 *", uint32(5), uint16(65535))
	zone, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string, start uint32, minutes uint16) {
		given := &rayv1.RayCronJob{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Spec: rayv1.RayCronJobSpec{
			Schedule: text, JobTemplate: rayv1.RayJobSpec{
				Entrypoint: "x", ClusterSelector: map[string]string{rayv1.LabelCluster: "c"},
			},
		}}
		schedule, problems := validate.CronJob(given, validate.Limits{})
		if len(problems) > 0 {
			return
		}
		ticks := timetable{schedule, zone}
		since := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(start%(366*24*3600)) * time.Second)
		now := since.Add(time.Duration(minutes) * time.Minute)
		var want time.Time
		for tick := ticks.next(since); !tick.IsZero() && !tick.After(now); tick = ticks.next(tick) {
			want = tick
		}
		if got, _ := ticks.latest(since, now); !got.Equal(want) {
			t.Errorf("%q from %v to %v: got %v, want %v", text, since, now, got, want)
		}
	})
}
