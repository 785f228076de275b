package sweep

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// maxName leaves room for a job's number, and for the suffix of its rerun.
const maxName = validate.MaxJobName - len("-500-xxxxx")

var sweepName = regexp.MustCompile(`^[a-z]([-a-z0-9]*[a-z0-9])?$`)

// CheckName refuses a name from which no job's name can be made.
func CheckName(name string) error {
	if !sweepName.MatchString(name) || len(name) > maxName {
		return fmt.Errorf(`%q is not a sweep's name: use at most %d lower-case letters, digits and inner "-", `+
			"and begin with a letter", name, maxName)
	}
	return nil
}

// ErrNameTaken says that jobs of a sweep of that name exist.
var ErrNameTaken = errors.New("already exists")

// A Trial is what sets one job of a sweep apart from the others.
type Trial struct {
	Name       string  `json:"name"`
	Setting    Setting `json:"parameters"`
	Entrypoint string  `json:"command"`
}

// A Plan is a sweep that is yet to be created.
type Plan struct {
	Name string
	// Limit is the most jobs that run at once, or 0 for any number.
	Limit  int
	Trials []Trial
}

// NewPlan names a job for each setting, and fills in its command.
func NewPlan(name, command string, settings []Setting, limit int) (*Plan, error) {
	plan, digits := &Plan{Name: name, Limit: limit}, len(strconv.Itoa(len(settings)))
	for i, setting := range settings {
		entrypoint, err := Fill(command, setting)
		if err != nil {
			return nil, err
		}
		// The operator breaks ties of age by name.
		plan.Trials = append(plan.Trials, Trial{fmt.Sprintf("%s-%0*d", name, digits, i+1), setting, entrypoint})
	}
	return plan, nil
}

// Job returns a trial's RayJob.
func (p *Plan) Job(template *rayv1.RayJob, trial Trial) *rayv1.RayJob {
	job := template.DeepCopy()
	job.Name, job.Spec.Entrypoint, job.Spec.JobID = trial.Name, trial.Entrypoint, ""
	metav1.SetMetaDataLabel(&job.ObjectMeta, rayv1.LabelSweep, p.Name)
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, rayv1.AnnotationParameters, trial.Setting.String())
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, annotationSize, strconv.Itoa(len(p.Trials)))
	if p.Limit > 0 {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, rayv1.AnnotationSweepLimit, strconv.Itoa(p.Limit))
	}
	return job
}

// Leave takes from a copy of a job all that makes it a part of a sweep.
func Leave(job *rayv1.RayJob) {
	delete(job.Labels, rayv1.LabelSweep)
	for _, key := range []string{rayv1.AnnotationParameters, annotationSize, rayv1.AnnotationSweepLimit} {
		delete(job.Annotations, key)
	}
}

// Missing returns the trials that have no job, and the jobs that the sweep has already. Only with resume
// may there be any, and they must come from the same plan.
func (p *Plan) Missing(
	ctx context.Context, c *ops.Client, namespace string, resume bool,
) (missing []Trial, existing []*rayv1.RayJob, _ error) {
	jobs, err := ops.ListAs[*rayv1.RayJob](ctx, c, &rayv1.RayJobList{}, client.InNamespace(namespace))
	if err != nil {
		return nil, nil, err
	}
	taken, made := map[string]bool{}, map[string]bool{}
	for _, job := range jobs {
		taken[job.Name] = true
		switch {
		case job.Labels[rayv1.LabelSweep] != p.Name:
			continue
		case !resume:
			return nil, nil, fmt.Errorf("the sweep %s %w", p.Name, ErrNameTaken)
		case !p.has(job):
			return nil, nil, fmt.Errorf("the sweep %s %w with another command or other parameters, as in %s",
				p.Name, ErrNameTaken, view.RefOf(job))
		}
		made[SettingOf(job).String()], existing = true, append(existing, job)
	}
	for _, trial := range p.Trials {
		switch {
		case made[trial.Setting.String()]:
		case taken[trial.Name]:
			return nil, nil, fmt.Errorf("the sweep needs the name %s, which another job has", trial.Name)
		default:
			missing = append(missing, trial)
		}
	}
	return missing, existing, nil
}

func (p *Plan) has(job *rayv1.RayJob) bool {
	setting := SettingOf(job).String()
	return job.Annotations[annotationSize] == strconv.Itoa(len(p.Trials)) &&
		slices.ContainsFunc(p.Trials, func(trial Trial) bool {
			return trial.Entrypoint == job.Spec.Entrypoint && trial.Setting.String() == setting
		})
}
