package integration

import (
	"archive/zip"
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/verbs"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

// apiVerbs is a namespace with an editor and a viewer.
type apiVerbs struct {
	*storedEnv
	editor, viewer *apiCaller
	// path begins those of the namespace.
	path string
}

func TestTheAPIsVerbs(t *testing.T) {
	e := newStoredEnv(t)
	v := &apiVerbs{
		storedEnv: e, path: "/remora/v1/namespaces/" + e.Name,
		editor: newAPICaller(t, e.server, e.newReader(e.Env, "portal", "edit")),
		viewer: newAPICaller(t, e.server, e.viewer),
	}
	v.viewer.want("GET /remora/v1/whoami", 200, `"username":"`+e.viewer.user+`"`, "system:authenticated")
	v.refuseBadSubmissions()
	run := v.submitAndFollow()
	v.readHistory(run)
	v.explainAndStop()
}

func (v *apiVerbs) refuseBadSubmissions() {
	job, file := apiPart{"job", "job.yaml", jobManifest()}, apiPart{"file", "train.py", "print(1)\n"}
	with := func(line string) []apiPart { return []apiPart{{"job", "", jobManifest(line)}, file} }
	v.viewer.submit(v.Name, []apiPart{job, file}, 403, "you may not create rayjobs.ray.io")
	v.editor.want("POST "+v.path+"/submissions", 400, "multipart/form-data")
	v.editor.submit(v.Name, []apiPart{file}, 400, "job: this part must hold a RayJob")
	v.editor.submit(v.Name, []apiPart{job}, 400, "zip, file: send the folder")
	v.editor.submit(v.Name, []apiPart{job, {"zip", "a.zip", "text"}}, 400, "zip: it is not a zip file")
	v.editor.submit(v.Name, []apiPart{job, {"file", "../a", ""}}, 400, "inside the folder")
	v.editor.submit(v.Name, with("runtimeEnvYAML: 'pip: /etc/hostname'"), 422, "spec.runtimeEnvYAML: pip must list")
	v.editor.submit(v.Name, with("entrypiont: x"), 422, "spec.entrypiont")
	v.editor.submit(v.Name, with("entrypointNumCpus: -1"), 422, "spec.entrypointNumCpus")
	v.editor.submit(v.Name, with("submissionMode: K8sJobMode"), 422, "spec.submissionMode")
	tooLarge := apiPart{"zip", "a.zip", strings.Repeat("0", verbs.MaxSubmission)}
	v.editor.submit(v.Name, []apiPart{job, tooLarge}, 413, "32 MiB")
	v.editor.want("GET /apis/ray.io/v1/namespaces/"+v.Name+"/rayjobs", 200, `"items":[]`)
}

// submitAndFollow runs a job that fails once, and returns its run when it is gone.
func (v *apiVerbs) submitAndFollow() *model.Run {
	manifest := httpJob(keepsResults, "backoffLimit: 1", "jobId: id", "runtimeEnvYAML: 'env_vars: {WORD: hello}'")
	parts := []apiPart{{"file", "train.py", "print(1)\n"}, {"job", "", manifest}, {"file", "./src/a.py", "é"}}
	v.editor.submit(v.Name, parts, 201, `"kind":"RayJob"`, `submitted-by":"system:serviceaccount:`+v.Name+`:portal"`)
	v.editor.submit(v.Name, parts, 409, "already exists")
	log := "GET " + v.path + "/rayjobs/train/log"
	v.viewer.want(log, 200, "[remora: rayjob/train has no log yet")
	following := v.viewer.open(log+"?follow=true", "", nil)
	defer following.Body.Close()
	lines := bufio.NewReader(following.Body)
	awaitLine := func(want string) {
		for found := false; !found; {
			line, err := lines.ReadString('\n')
			v.Must(err)
			found = line == want
		}
	}

	first, _ := v.playJob("train", nil)
	first.Write(driverFile("id"), "first try\n")
	awaitLine("first try\n")
	first.dashboard.SetJob("id", ray.Job{Status: ray.JobFailed, ExitCode: new(int32(1))})
	second, _ := v.playJob("train", first)
	for _, head := range []*playedHead{first, second} {
		sent, variables := v.requireSent(head)
		if sent.ID != "id" || !strings.HasSuffix(sent.Entrypoint, "python train.py") || variables["WORD"] != "hello" {
			v.T.Errorf("Ray got %+v with %v", sent, variables)
		}
		files := v.editor.unzip(v.folderOn(head))
		if diff := cmp.Diff(map[string]string{"train.py": "print(1)\n", "src/a.py": "é"}, files); diff != "" {
			v.T.Error(diff)
		}
	}
	second.Write(driverFile("id"), "second try\n")
	second.Write(v.outputFolderOf("id")+"page.html", "<script>")
	v.push(second, batchOf(jobEvent(1, "id"), taskEvents(1, 1, "fit", "FAILED", "ValueError")))
	awaitLine("second try\n")
	v.succeed("train", second, "id")
	if rest, err := io.ReadAll(lines); err != nil || len(rest) > 0 {
		v.T.Errorf("the log ends with %q, and %v", rest, err)
	}
	v.editor.want("POST "+v.path+"/rayjobs/train/stop", 409, "rayjob/train has ended")
	v.awaitTasks(v.awaitAttempt("train", 2), model.Counts{Failed: 1})
	v.viewer.want("GET "+v.path+"/runs/"+string(v.awaitAttempt("train", 2).Run)+"/outputs", 200, "page.html")

	v.Delete(harness.Get[rayv1.RayJob](v.Namespace, "train"))
	run := v.awaitGoneRun("train")
	v.viewer.want(log, 200, "]\nfirst try\n", "[remora: Attempt 2, on "+second.cluster()+":]\nsecond try\n")
	if got := v.viewer.want(log+"?attempt=2", 200); got != "second try\n" {
		v.T.Errorf("the log of attempt 2 is %q", got)
	}
	v.viewer.want(log+"?attempt=3", 409, "no attempt 3")
	v.viewer.want("GET "+v.path+"/rayjobs/never/log", 404, `\"never\" not found`)
	return run
}

// folderOn returns the archive of the one job that a head has.
func (v *apiVerbs) folderOn(head *playedHead) string {
	var environment struct {
		Folder string `json:"working_dir"`
	}
	v.editor.decode(string(head.dashboard.Submissions()[0].RuntimeEnv), &environment)
	return string(head.dashboard.Package(strings.TrimPrefix(environment.Folder, "gcs://")))
}

func (v *apiVerbs) readHistory(run *model.Run) {
	c, runs := v.viewer, "GET "+v.path+"/runs"
	one := runs + "/" + string(run.ID)
	c.want(runs+"?kind=RayJob&result=Succeeded&since=2020-01-01T00:00:00Z&limit=1", 200, `"id":"`+string(run.ID))
	c.want(runs+"?result=Failed", 200, `{"items":[]}`)
	c.want("GET /remora/v1/runs?result=Succeeded", 200, `"id":"`+string(run.ID))
	c.want(one, 200, `"entrypoint":"python train.py"`, `"head":true`)
	c.want(one+"/files?attempt=1", 200, `"size":10,"driver":true`)
	c.want(one+"/log?attempt=1", 200, "first try\n")
	c.want(one+"/search?pattern=SECOND&ignoreCase=true", 200, `"line":1,"text":"second try"`)
	c.want(one+"/search?pattern=third", 200, `"matches":[]`)
	c.want(one+"/tasks?attempt=2", 200, `"exception":"ValueError"`)
	c.want(one+"/trace", 200, "fit")
	c.want(runs+"/none/download", 404, "no run")
	c.want("GET /remora/v1/usage?by=run&step=day&namespace="+v.Name, 200, `"total"`)
	all := fmt.Sprint(c.unzip(c.want(one+"/download", 200)))
	if !strings.Contains(all, "first try\n") || !strings.Contains(all, "second try\n") {
		v.T.Errorf("the download has %s", all)
	}
	c.want(one+"/output?path=page.html", 200, "<script>")
	output := c.open(one+"/output?path=page.html", "", nil)
	defer output.Body.Close()
	for name, want := range map[string]string{
		"Content-Type": "application/octet-stream", "Content-Disposition": "attachment; filename=page.html",
		"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'",
	} {
		if got := output.Header.Get(name); got != want {
			v.T.Errorf("%s is %q", name, got)
		}
	}
	for route, name := range map[string]string{
		runs + "?limit=0": "limit", runs + "?since=monday": "since", runs + "?result=fine": "result",
		runs + "?selector=%3D%3D%3D": "selector", runs + "?reslt=Failed": "reslt", runs + "?name=a&name=b": "name",
		one + "/search": "pattern", one + "/search?regexp=true&pattern=(": "pattern", one + "/output": "path",
		one + "/log?attempt=-1": "attempt", "GET " + v.path + "/rayjobs/a/log?follow=yes": "follow",
		"GET " + v.path + "/rayjobs/a/log?follow=1&attempt=1": "attempt",
		"GET " + v.path + "/rayjobs/a%2Fb/log":                "name",
	} {
		c.want(route, http.StatusBadRequest, `"message":"`+name+": ")
	}
}

// explainAndStop submits a zip for a job whose image cannot be pulled.
func (v *apiVerbs) explainAndStop() {
	var archive strings.Builder
	files := zip.NewWriter(&archive)
	_, err := files.Create("train.py")
	v.Must(err)
	v.Must(files.Close())
	var job rayv1.RayJob
	parts := []apiPart{{"job", "", httpJob("generateName: stuck-")}, {"zip", "a.zip", archive.String()}}
	v.editor.decode(v.editor.submit(v.Name, parts, 201, `"name":"stuck-`), &job)
	cluster := harness.Await(v.Namespace, job.Name, "name a cluster", func(job *rayv1.RayJob) bool {
		return job.Status.RayClusterName != ""
	}).Status.RayClusterName
	v.MarkWaiting(v.AwaitPods("ray.io/cluster="+cluster, 1)[0].Name, "ImagePullBackOff", "no such image")

	path := v.path + "/rayjobs/" + job.Name
	v.viewer.want("GET "+path+"/cause", 200, `"kind":"RayJob"`, "no such image", `"advice":"`)
	v.viewer.want("GET "+v.path+"/rayclusters/"+cluster+"/cause", 200, `"kind":"RayCluster"`, "no such image")
	v.viewer.want("POST "+path+"/stop", 403)
	v.editor.want("POST "+path+"/stop", 202)
	harness.Await(v.Namespace, job.Name, "be stopped", func(job *rayv1.RayJob) bool {
		return job.Status.Result() == rayv1.ResultStopped
	})
	v.viewer.want("GET "+path+"/cause", 200, `"state":"Stopped","health":"done"`)

	head, _ := v.playJob(v.rerun(job.Name).Name, nil)
	if v.folderOn(head) != archive.String() {
		v.T.Error("the copy runs in another folder")
	}
}
