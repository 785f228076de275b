package validate

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // The operator's image has no zone files.

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// maxCronJobName leaves room for the tick in its jobs' names.
const maxCronJobName = 36

// CronJob returns a RayCronJob's schedule, or what is wrong with it. Without spec.timeZone, the
// schedule works in the zone of the times that it is given.
func CronJob(cronJob *rayv1.RayCronJob, limits Limits) (cron.Schedule, field.ErrorList) {
	spec, path := &cronJob.Spec, field.NewPath("spec")
	f := findings{append(Name(cronJob.Name, maxCronJobName), size(cronJob, spec)...)}
	schedule, err := cronSchedule(spec.Schedule)
	if err != nil {
		f.add(field.Invalid(path.Child("schedule"), spec.Schedule, err.Error()))
	}
	if name := spec.TimeZone; name != nil {
		if zone, err := time.LoadLocation(*name); err != nil || *name == "" {
			f.add(field.Invalid(path.Child("timeZone"), *name, "must be an IANA time zone, such as Europe/Paris"))
		} else if calendar, ok := schedule.(*cron.SpecSchedule); ok {
			calendar.Location = zone
		}
	}
	f.atLeast(spec.SuccessfulJobsHistoryLimit, 0, path.Child("successfulJobsHistoryLimit"))
	f.atLeast(spec.FailedJobsHistoryLimit, 0, path.Child("failedJobsHistoryLimit"))

	given, metadata := ptr.Deref(spec.JobMetadata, rayv1.JobMetadata{}), path.Child("jobMetadata")
	f.validateMetadata(given.Labels, given.Annotations, metadata)
	f.add(entrypointShell(given.Annotations, metadata)...)
	f.add(recordAnnotation(given.Annotations, metadata)...)
	f.add(jobMarks(given.Annotations, given.Labels, &spec.JobTemplate, metadata)...)
	f.add(recordAnnotation(cronJob.Annotations, field.NewPath("metadata"))...)
	meta := metav1.ObjectMeta{Labels: given.Labels, Annotations: given.Annotations}
	f.add(jobSpec(&spec.JobTemplate, meta, limits, path.Child("jobTemplate"))...)
	return schedule, f.errs
}

func cronSchedule(text string) (cron.Schedule, error) {
	if strings.Contains(text, "TZ") {
		return nil, errors.New("name the time zone in spec.timeZone, not here")
	}
	schedule, err := cron.ParseStandard(strings.TrimSpace(text))
	if err != nil {
		return nil, err
	}
	switch schedule := schedule.(type) {
	case cron.ConstantDelaySchedule:
		if schedule.Delay < time.Minute {
			return nil, errors.New("@every needs at least 1m, as jobs are named after their minute")
		}
	case *cron.SpecSchedule:
		leapYear := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
		if schedule.Minute == 0 || schedule.Hour == 0 || schedule.Next(leapYear).IsZero() {
			return nil, errors.New("that time never comes")
		}
	}
	return schedule, nil
}
