package raytest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// tailCloseDelay is how long a log stream stays open after its job's end, as Ray's does.
const tailCloseDelay = 4 * time.Second

// SetJob creates or replaces a job. Its entrypoint, metadata, node and times are kept or filled in if they are unset.
func (d *Dashboard) SetJob(id string, job ray.Job) { d.change(func() { d.setJob(id, job) }) }

func (d *Dashboard) setJob(id string, job ray.Job) {
	job.Entrypoint = cmp.Or(job.Entrypoint, d.jobs[id].Entrypoint)
	if job.Metadata == nil {
		job.Metadata = d.jobs[id].Metadata
	}
	job.DriverNode = cmp.Or(job.DriverNode, "0123abcd")
	job.StartTime = cmp.Or(job.StartTime, d.jobs[id].StartTime, time.Now())
	if job.Status.Terminal() {
		job.EndTime = cmp.Or(job.EndTime, time.Now())
	}
	d.jobs[id] = job
}

// Job returns a job, and whether the current session knows it.
func (d *Dashboard) Job(id string) (ray.Job, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	job, known := d.jobs[id]
	return job, known
}

// AppendLog adds to a job's log.
func (d *Dashboard) AppendLog(id, text string) { d.change(func() { d.logs[id] += text }) }

// CutStreams drops every open log stream.
func (d *Dashboard) CutStreams() { d.change(func() { d.cuts++ }) }

// Submissions returns those that started a job, in any session.
func (d *Dashboard) Submissions() []ray.Submission {
	return read(d, func() []ray.Submission { return slices.Clone(d.submissions) })
}

func (d *Dashboard) routeJobs() {
	d.routes.HandleFunc("POST /api/jobs/{$}", d.submit)
	d.routes.HandleFunc("GET /api/v0/logs/file", d.logFile)
	d.routes.HandleFunc("GET /api/v0/logs", d.listLogs)
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, string, ray.Job){
		"GET /api/jobs/{id}":           d.describe,
		"POST /api/jobs/{id}/stop":     d.stop,
		"GET /api/jobs/{id}/logs":      d.wholeLog,
		"GET /api/jobs/{id}/logs/tail": d.tail,
	} {
		d.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			id := r.PathValue("id")
			job, known := d.Job(id)
			if !known {
				replyText(w, http.StatusNotFound, "Job "+id+" does not exist")
				return
			}
			handle(w, r, id, job)
		})
	}
}

func (d *Dashboard) submit(w http.ResponseWriter, r *http.Request) {
	var submission ray.Submission
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	rejection := read(d, func() string { return d.rejection })
	if err := decoder.Decode(&submission); err != nil {
		rejection = "TypeError: " + err.Error()
	} else if env := submission.RuntimeEnv; env != nil && env[0] != '{' {
		rejection = "TypeError: runtime_env must be a dict"
	}
	if rejection != "" {
		replyText(w, http.StatusBadRequest, rejection)
		return
	}
	var exists bool
	d.change(func() {
		if _, exists = d.jobs[submission.ID]; !exists {
			d.submissions = append(d.submissions, submission)
			d.setJob(submission.ID, ray.Job{
				Status: ray.JobRunning, Message: "Job is currently running.",
				Entrypoint: submission.Entrypoint, Metadata: submission.Metadata,
			})
		}
	})
	if exists {
		replyText(w, http.StatusInternalServerError, "RuntimeError: Request failed with status code 400: "+
			"ValueError: Job with submission_id "+submission.ID+" already exists. "+
			"Please use a different submission_id.")
		return
	}
	if d.options.OnSubmit != nil {
		go d.options.OnSubmit(d, submission)
	}
	replyJSON(w, object{"submission_id": submission.ID, "job_id": submission.ID})
}

func (d *Dashboard) describe(w http.ResponseWriter, _ *http.Request, id string, job ray.Job) {
	if d.options.Ray == OldestRay {
		job.ErrorType = ""
	}
	reply := object{
		"type":                      "SUBMISSION",
		"submission_id":             id,
		"entrypoint":                job.Entrypoint,
		"status":                    job.Status,
		"metadata":                  job.Metadata,
		"message":                   job.Message,
		"error_type":                job.ErrorType,
		"driver_exit_code":          job.ExitCode,
		"driver_node_id":            job.DriverNode,
		"driver_agent_http_address": job.DriverAgent,
		"start_time":                job.StartTime.UnixMilli(),
		"end_time":                  nil,
	}
	if !job.EndTime.IsZero() {
		reply["end_time"] = job.EndTime.UnixMilli()
	}
	replyJSON(w, reply)
}

func (d *Dashboard) stop(w http.ResponseWriter, _ *http.Request, id string, job ray.Job) {
	if !job.Status.Terminal() {
		d.SetJob(id, ray.Job{Status: ray.JobStopped, Message: "Job was intentionally stopped."})
	}
	replyJSON(w, object{"stopped": !job.Status.Terminal()})
}

// asText reads a log as Python reads a text file.
var asText = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace

func (d *Dashboard) wholeLog(w http.ResponseWriter, _ *http.Request, id string, _ ray.Job) {
	log := read(d, func() string { return d.logs[id] })
	if !utf8.ValidString(log) {
		replyText(w, http.StatusInternalServerError, "UnicodeDecodeError")
		return
	}
	replyJSON(w, object{"logs": asText(log)})
}

func (d *Dashboard) logFile(w http.ResponseWriter, r *http.Request) {
	id := strings.TrimSuffix(strings.TrimPrefix(r.FormValue("filename"), "job-driver-"), ".log")
	count, err := strconv.Atoi(r.FormValue("lines"))
	job, known := d.Job(id)
	var failure string
	// A missing file reads as an empty one. Real Ray does that now and then, and otherwise fails.
	if err != nil || known && r.FormValue("node_ip") == "" && r.FormValue("node_id") != job.DriverNode {
		failure, count = "Could not find a log file", 0
	}
	lines := slices.Collect(strings.Lines(read(d, func() string { return d.logs[id] })))
	if count >= 0 {
		lines = lines[max(0, len(lines)-count):]
	}
	switch log := strings.Join(lines, ""); {
	case d.options.Ray == OldestRay:
		replyText(w, http.StatusOK, oldLogFile(log, failure, r.FormValue("format")))
	case failure != "":
		replyText(w, http.StatusInternalServerError, failure)
	case log == "":
		replyText(w, http.StatusInternalServerError, "500 Internal Server Error\n\nServer got itself in trouble")
	default:
		replyText(w, http.StatusOK, log)
	}
}

func (d *Dashboard) listLogs(w http.ResponseWriter, r *http.Request) {
	ids := read(d, func() []string { return slices.AppendSeq(slices.Collect(maps.Keys(d.jobs)), maps.Keys(d.logs)) })
	byComponent := map[string][]string{}
	for _, id := range ids {
		file := "job-driver-" + id + ".log"
		if matches, _ := path.Match(strings.TrimPrefix(r.FormValue("glob"), "**/"), file); matches {
			byComponent["internal"] = append(byComponent["internal"], file)
		}
	}
	replyJSON(w, object{"result": true, "data": object{"result": byComponent}})
}

// oldLogFile is the reply of Ray 2.39, which marks each block unless it is asked for text.
func oldLogFile(log, failure, format string) string {
	good, bad := "1", "0Closing HTTP stream due to internal server error.\n"
	if format == "text" {
		good, bad = "", "[get_logs] Fetch log error: "
	}
	if failure != "" {
		return bad + failure
	}
	var reply strings.Builder
	for block := range slices.Chunk([]byte(log), 64<<10) {
		reply.WriteString(good + string(block))
	}
	return reply.String()
}

func (d *Dashboard) tail(w http.ResponseWriter, r *http.Request, id string, _ ray.Job) {
	cuts := read(d, func() int { return d.cuts })
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	ctx := socket.CloseRead(r.Context())
	var log string
	var cut, ended bool
	for sent := 0; !ended; sent = len(log) {
		open := d.await(ctx.Done(), func() bool {
			log, cut, ended = d.logs[id], d.cuts != cuts, d.jobs[id].Status.Terminal()
			return cut || ended || len(log) > sent
		})
		if !utf8.ValidString(log) {
			_ = socket.Close(websocket.StatusNormalClosure, "")
			return
		}
		if !open || cut {
			return
		}
		if len(log) > sent && socket.Write(ctx, websocket.MessageText, []byte(asText(log[sent:]))) != nil {
			return
		}
	}
	select {
	case <-ctx.Done():
	case <-time.After(tailCloseDelay):
		_ = socket.Close(websocket.StatusNormalClosure, "")
	}
}
