package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// jobEvents is the head's log of the starts and ends of submitted jobs, as JSON.
	jobEvents = "events/event_JOBS.log"
	// logStart is how much of a driver's log is searched for its command.
	logStart = 64 << 10
	// maxJobs bounds the submissions of a session, and maxMessage each text about one.
	maxJobs    = 10_000
	maxMessage = 2 << 10
)

var (
	// Ray gives a message only if the job's command did not run to its end.
	jobEnd      = regexp.MustCompile(`(?s)^Completed a ray job .*? with a status (?:JobStatus\.)?([A-Z]+)\. ?(.*)`)
	commandLine = regexp.MustCompile(`Running entrypoint for job .*?: (.*)`)

	results = map[ray.JobStatus]history.Result{
		ray.JobSucceeded: history.Succeeded, ray.JobFailed: history.Failed, ray.JobStopped: history.Stopped,
	}
)

// facts are what must be known of a session before any of it is stored. The archive has no spec, so the
// secrets to mask come from the commands and runtime environments that Ray reported.
type facts struct {
	secrets redact.Secrets
	// pods are by their nodes' IDs, and jobs by their own.
	pods      map[string]history.Pod
	jobs      map[string]*job
	lastEvent time.Time
}

type job struct {
	history.Submission
	log *file
}

// definition is what facts take from an event.
type definition struct {
	Time time.Time `json:"timestamp"`
	Node *struct {
		ID       []byte            `json:"nodeId"`
		Hostname string            `json:"hostname"`
		Instance string            `json:"instanceId"`
		Labels   map[string]string `json:"labels"`
	} `json:"nodeDefinitionEvent"`
	Actor struct {
		Environment string `json:"serializedRuntimeEnv"`
	} `json:"actorDefinitionEvent"`
	Job struct {
		Entrypoint string `json:"entrypoint"`
		Config     struct {
			Environment string `json:"serializedRuntimeEnv"`
			Metadata    struct {
				Submission string `json:"job_submission_id"`
			} `json:"metadata"`
		} `json:"config"`
	} `json:"driverJobDefinitionEvent"`
}

// gather passes over what it cannot read, since the copy will note that.
func gather(ctx context.Context, from source, files *contents) *facts {
	f := &facts{pods: map[string]history.Pod{}, jobs: map[string]*job{}}
	for _, events := range files.events {
		var last []byte
		_ = from.eachEvent(ctx, events, func(text []byte) {
			// Nearly all events are about tasks, and decoding is what takes the time.
			if last = append(last[:0], text...); !bytes.Contains(text, []byte(`"taskId"`)) {
				f.addEvent(text)
			}
		})
		f.addEvent(last)
	}
	for _, log := range files.logs {
		switch id, isDriver := ray.JobOfLog(log.path); {
		case isDriver:
			start, _ := from.read(ctx, log, 0, logStart)
			f.addDriverLog(id, log, start)
		case log.path == jobEvents:
			_ = from.eachEvent(ctx, log, f.addJobEvent)
		case log.path == "gcs_server.out":
			pod := f.pods[log.node]
			pod.Head = true
			f.pods[log.node] = pod
		}
	}
	return f
}

// job returns one that is thrown away if there are too many, or the ID is none.
func (f *facts) job(id string) *job {
	found := cmp.Or(f.jobs[id], &job{Submission: history.Submission{ID: id}})
	if id != "" && len(id) <= maxMessage && len(f.jobs) < maxJobs {
		f.jobs[id] = found
	}
	return found
}

func (f *facts) addEvent(text []byte) {
	var event definition
	if json.Unmarshal(text, &event) != nil {
		return
	}
	f.lastEvent = later(f.lastEvent, event.Time.UTC())
	var environment map[string]any
	if json.Unmarshal([]byte(cmp.Or(event.Job.Config.Environment, event.Actor.Environment)), &environment) == nil {
		f.addSecrets(redact.Spec(environment))
	}
	submitted := f.job(event.Job.Config.Metadata.Submission)
	submitted.Started = cmp.Or(submitted.Started, event.Time.UTC())
	f.addCommand(submitted, event.Job.Entrypoint)

	if node := event.Node; node != nil && len(f.pods) < maxFiles {
		group := plainName(node.Labels["ray.io/node-group"])
		f.pods[hex.EncodeToString(node.ID)] = history.Pod{
			Name: plainName(node.Instance, node.Hostname), Group: group, Head: group == rayv1.HeadGroupName,
			Started: event.Time.UTC(),
		}
	}
}

// plainName returns the first that could be a name in Kubernetes, and so is safe in a path.
func plainName(names ...string) string {
	for _, name := range names {
		if len(validation.IsDNS1123Subdomain(name)) == 0 {
			return name
		}
	}
	return ""
}

func (f *facts) addSecrets(values []string) {
	if slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(f.secrets, value) }) {
		f.secrets = f.secrets.With(values...)
	}
}

func (f *facts) addCommand(of *job, command string) {
	if command != "" {
		f.addSecrets(redact.InCommand(command))
		of.Entrypoint = f.message(redact.Command(command))
	}
}

// message masks before it cuts, which could leave a part of a secret.
func (f *facts) message(text string) string {
	return raystatus.Clip(f.secrets.Message(text), maxMessage)
}

func (f *facts) addDriverLog(id string, log file, start []byte) {
	submitted := f.job(id)
	if submitted.log == nil || log.size > submitted.log.size {
		submitted.log = &log
	}
	if command := commandLine.FindSubmatch(start); command != nil {
		f.addCommand(submitted, string(command[1]))
	}
}

func (f *facts) addJobEvent(text []byte) {
	var event struct {
		Message string      `json:"message"`
		Time    json.Number `json:"timestamp"`
		Fields  struct {
			Submission string `json:"submission_id"`
		} `json:"custom_fields"`
	}
	if json.Unmarshal(text, &event) != nil {
		return
	}
	seconds, err := event.Time.Int64()
	if err != nil || seconds <= 0 || seconds > time.Now().Unix() {
		return
	}
	submitted, at := f.job(event.Fields.Submission), time.Unix(seconds, 0).UTC()
	if end := jobEnd.FindStringSubmatch(event.Message); end != nil {
		submitted.Status, submitted.Message, submitted.Ended = end[1], f.message(end[2]), at
	} else if strings.HasPrefix(event.Message, "Started a ray job ") {
		submitted.Started = at
	}
}

// submissions returns the jobs in the order of their starts, masked with all that is known by now.
func (f *facts) submissions() (jobs []job) {
	for _, found := range f.jobs {
		found.Entrypoint, found.Message = f.message(found.Entrypoint), f.message(found.Message)
		jobs = append(jobs, *found)
	}
	slices.SortFunc(jobs, func(a, b job) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	return jobs
}

// attempt ends with its job. A cluster may idle long after its last event, so it ends with its last upload.
func (f *facts) attempt(s session, files *contents) history.Attempt {
	attempt := history.Attempt{Cluster: s.cluster, Started: s.started, Ended: files.written, Result: history.Unknown}
	if s.run.kind == rayv1.KindRayJob {
		own := f.ownJob(s.run.name)
		attempt.JobID, attempt.Message = own.ID, own.Message
		attempt.Result = cmp.Or(results[ray.JobStatus(own.Status)], history.Unknown)
		attempt.Ended = cmp.Or(own.Ended, f.lastEvent, files.written)
	}
	attempt.Ended = later(attempt.Started, attempt.Ended)
	return attempt
}

// ownJob returns the first that has the ID which KubeRay would make up, or else the first of all.
func (f *facts) ownJob(rayJob string) job {
	jobs := append(f.submissions(), job{})
	return jobs[max(0, slices.IndexFunc(jobs, func(j job) bool { return strings.HasPrefix(j.ID, rayJob+"-") }))]
}
