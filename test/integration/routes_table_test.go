package integration

import (
	"fmt"
	"strings"
)

// answers are the statuses for nobody, a stranger, a viewer and an editor. A WebSocket that opens has 101.
type answers [4]int

var (
	toAnyone  = answers{200, 200, 200, 200}
	toUsers   = answers{401, 200, 200, 200}
	toSockets = answers{401, 101, 101, 101}
	toViewers = answers{401, 403, 200, 200}
	// toAdmins is for what takes a right that no role of a namespace gives.
	toAdmins = answers{401, 403, 403, 403}
)

func toEditors(status int) answers { return answers{401, 403, 403, status} }

// A routeCase is one request. In its path and body, {namespace}, {name}, {id} and the like stand for a team's own.
type routeCase struct {
	pattern string
	want    answers
	// with has pairs of what to replace in the pattern's path, and by what.
	with        []string
	query, body string
	// shows must be in the answers of the team's members, so that a leak would have something to tell.
	shows string
}

const (
	routesJob = `{"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "%s", "resourceVersion": "%s"},
		"spec": {"entrypoint": "true", "clusterSelector": {"ray.io/cluster": "any"}}}`
	routesPool = `{"apiVersion": "remora.ray.io/v1alpha1", "kind": "RayClusterPool",
		"metadata": {"name": "%s", "resourceVersion": "%s"}, "spec": {"warm": 0, "template": {"spec":
		{"headGroupSpec": {"template": {"spec": {"containers": [{"name": "ray", "image": "ray"}]}}}}}}}`
	routesForm = `{"namespace": "{namespace}", "name": "%s", "entrypoint": "true", "existingCluster": "{cluster}"}`
	// routesFolder is multipart/form-data.
	routesFolder = "--b\r\nContent-Disposition: form-data; name=job\r\n\r\n%s\r\n" +
		"--b\r\nContent-Disposition: form-data; name=file; filename=main.py\r\n\r\npass\r\n--b--\r\n"
)

// routeCases are tried in order, so those that end something come last.
func routeCases() (all []routeCase) {
	for _, cases := range [][]routeCase{
		loginCases(), objectCases("/apis/ray.io/v1", "{resource}", routesJob),
		objectCases("/apis/remora.ray.io/v1alpha1", "rayclusterpools", routesPool),
		otherKubernetesCases(), historyCases(), consoleCases(), rayCases(), changeCases(),
	} {
		all = append(all, cases...)
	}
	return all
}

func alike(want answers, patterns ...string) (cases []routeCase) {
	for _, pattern := range patterns {
		cases = append(cases, routeCase{pattern: pattern, want: want})
	}
	return cases
}

func loginCases() []routeCase {
	return append(alike(toAnyone, "GET /healthz", "GET /readyz", "GET /login", "GET /login/callback",
		"GET /login/login.js", "GET /login/login.css", "GET /login/theme.css", "GET /login/controls.css",
		"GET /login/icon.svg", "POST /login/status"),
		routeCase{pattern: "POST /login/token", want: answers{401, 401, 401, 401}, body: `{"token": "wrong"}`},
		// There is no provider.
		routeCase{pattern: "POST /login/start", want: answers{400, 400, 400, 400}},
		routeCase{pattern: "POST /login/finish", want: answers{400, 400, 400, 400}})
}

func objectCases(prefix, resource, object string) []routeCase {
	const dry, watch = "dryRun=All", "watch=true&timeoutSeconds=1"
	list := prefix + "/namespaces/{namespace}/" + resource
	one, stale := list+"/{name}", fmt.Sprintf(object, "{name}", "1")
	created, conflict, done := toEditors(201), toEditors(409), toEditors(200)
	return []routeCase{
		{pattern: "GET " + prefix + "/" + resource, want: toAdmins},
		{pattern: "GET " + prefix + "/" + resource, want: toAdmins, query: watch},
		{pattern: "GET " + list, want: toViewers, shows: "{marker}"},
		{pattern: "GET " + list, want: toViewers, shows: "{marker}", query: watch},
		{pattern: "GET " + one, want: toViewers, shows: "{marker}"},
		{pattern: "GET " + one + "/status", want: toViewers, shows: "{marker}"},
		{pattern: "POST " + list, want: created, query: dry, body: fmt.Sprintf(object, "{name}-2", "")},
		{pattern: "POST " + list, want: conflict, query: dry, body: fmt.Sprintf(object, "{name}", "")},
		{pattern: "PUT " + one, want: conflict, body: stale},
		{pattern: "PUT " + one + "/status", want: toAdmins, body: stale},
		{pattern: "PATCH " + one, want: done, query: dry},
		{pattern: "PATCH " + one + "/status", want: toAdmins, query: dry},
		{pattern: "DELETE " + one, want: done, body: `{"dryRun": ["All"]}`},
		{pattern: "DELETE " + list, want: done, body: `{"dryRun": ["All"]}`},
	}
}

func otherKubernetesCases() []routeCase {
	cases := alike(toUsers, "GET /version", "GET /version/{$}", "GET /api", "GET /apis", "GET /apis/{$}",
		"GET /apis/ray.io/v1", "GET /apis/remora.ray.io/v1alpha1", "GET /apis/events.k8s.io/v1", "GET /openapi/v3",
		"GET /openapi/v3/apis/ray.io/v1", "GET /openapi/v3/apis/remora.ray.io/v1alpha1", "GET /openapi.json")
	for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
		cases = append(cases, routeCase{
			pattern: method + " /apis/v1/{path...}", want: answers{401, 410, 410, 410},
			with: []string{"{path...}", "namespaces/{namespace}/clusters"},
		})
	}
	return append(cases, routeCase{
		pattern: "GET /apis/events.k8s.io/v1/namespaces/{namespace}/events", want: toViewers, shows: "{marker}",
	})
}

func historyCases() []routeCase {
	const namespace = "GET /remora/v1/namespaces/{namespace}"
	const run = namespace + "/runs/{id}"
	ended := []string{"{id}", "{ended}"}
	return []routeCase{
		{pattern: "GET /remora/v1/whoami", want: toUsers},
		{pattern: namespace + "/{resource}/{name}/cause", want: toViewers},
		{pattern: namespace + "/rayjobs/{name}/log", want: toViewers, shows: "{marker}"},
		{pattern: "GET /remora/v1/runs", want: toUsers, shows: "{id}"},
		{pattern: "GET /remora/v1/runs", want: toUsers, shows: "{id}", query: "id={id}"},
		{pattern: "GET /remora/v1/runs", want: toUsers, shows: "{id}", query: "selector=team%3D{marker}"},
		{pattern: namespace + "/runs", want: toViewers, shows: "{id}"},
		{pattern: run, want: toViewers, shows: "{marker}"},
		{pattern: run + "/files", want: toViewers, shows: "job-driver"},
		{pattern: run + "/log", want: toViewers, shows: "{marker}"},
		{pattern: run + "/search", want: toViewers, shows: "{marker}", query: "pattern=step"},
		{pattern: run + "/tasks", want: toViewers, shows: "{marker}"},
		{pattern: run + "/trace", want: toViewers, shows: "{marker}"},
		{pattern: run + "/download", want: toViewers},
		{pattern: run + "/outputs", want: toViewers, shows: "result.txt", with: ended},
		{pattern: run + "/output", want: toViewers, shows: "{marker}", query: "path=result.txt", with: ended},
		{pattern: "GET /remora/v1/usage", want: toUsers, shows: "{namespace}"},
		{pattern: "GET /remora/v1/usage", want: toUsers, shows: "{marker}", query: "by=label:team&format=csv"},
		{pattern: "GET /remora/v1/usage", want: toUsers, query: "selector=team%3D{marker}&step=hour"},
		{pattern: "GET /remora/v1/usage", want: toViewers, shows: "{id}", query: "namespace={namespace}&by=run"},
		{pattern: "GET /metrics", want: toAdmins},
	}
}

func consoleCases() []routeCase {
	const run = "/api/run/{namespace}/{id}"
	onCluster := []string{"{kind}", "cluster", "{name}", "{cluster}"}
	return append(alike(toUsers, "GET /{$}", "GET /icon.svg", "POST /api/user"), []routeCase{
		{pattern: "GET /css/{file}", want: toUsers, with: []string{"{file}", "theme.css"}},
		{pattern: "GET /js/{file...}", want: toUsers, with: []string{"{file...}", "main.js"}},
		{pattern: "GET /api/fleet", want: toSockets, shows: "{cluster}"},
		{pattern: "GET /api/object/{kind}/{namespace}/{name}", want: toSockets, shows: "{marker}"},
		{pattern: "GET /api/object/{kind}/{namespace}/{name}", want: toSockets, shows: "{uid}", with: onCluster},
		{pattern: "GET /api/log/{kind}/{namespace}/{name}", want: toSockets, shows: "{marker}"},
		{pattern: "POST /api/consequences/{kind}/{namespace}/{name}", want: toViewers, with: onCluster},
		{pattern: "POST /api/preview/{kind}", want: toUsers, body: fmt.Sprintf(routesForm, "{name}")},
		{pattern: "POST /api/runs", want: toUsers, shows: "{id}"},
		{pattern: "POST /api/runs", want: toViewers, shows: "{id}", body: `{"namespace": "{namespace}"}`},
		{pattern: "POST " + run + "/detail", want: toViewers, shows: "{marker}"},
		{pattern: "POST " + run + "/files", want: toViewers, shows: "job-driver"},
		{pattern: "POST " + run + "/tasks", want: toViewers, shows: "{marker}"},
		{pattern: "POST " + run + "/search", want: toViewers, shows: "{marker}", body: `{"pattern": "step"}`},
		{pattern: "POST " + run + "/diff", want: toViewers, body: `{"other": "{id}"}`},
		{pattern: "GET " + run + "/log", want: toSockets, shows: "{marker}"},
		{pattern: "GET /download/logs/{namespace}/{id}/{file}", want: toViewers, with: []string{"{file}", "a.zip"}},
		{pattern: "GET /download/trace/{namespace}/{id}/{file}", want: toViewers, with: []string{"{file}", "a.json"}},
		{pattern: "POST /api/usage", want: toUsers, shows: "{namespace}"},
		{pattern: "POST /api/usage", want: toViewers, body: `{"query": "namespace={namespace}"}`},
		{pattern: "GET /download/usage.csv", want: toUsers, shows: "{namespace}"},
		{pattern: "GET /dashboard/{kind}/{namespace}/{name}", want: toEditors(303)},
		{pattern: "GET /dashboard/by/uid/{uid}", want: toEditors(303)},
	}...)
}

func rayCases() []routeCase {
	const api = " /ray/{namespace}/{cluster}/api"
	const submission = `{"entrypoint": "true", "submission_id": %q}`
	const proxy = " /api/v1/namespaces/{namespace}/services/{service}/proxy/{path...}"
	at := func(path string) []string { return []string{"{path...}", "api/" + path} }
	const reached = 405 // The fake head neither lists nor deletes jobs.
	other := []string{"{job}", "other"}
	return []routeCase{
		{pattern: "GET" + api + "/version", want: toViewers},
		{pattern: "GET" + api + "/jobs/{job}", want: toViewers, shows: "RUNNING"},
		{pattern: "GET" + api + "/jobs/{job}/logs", want: toViewers, shows: "{marker}"},
		{pattern: "GET" + api + "/jobs/{job}/logs/tail", want: answers{401, 403, 101, 101}, shows: "{marker}"},
		{pattern: "PUT" + api + "/packages/gcs/{package}", want: toEditors(200)},
		{pattern: "GET" + api + "/packages/gcs/{package}", want: toEditors(200)},
		{pattern: "POST" + api + "/jobs/{$}", want: toEditors(200), body: fmt.Sprintf(submission, "other")},
		{pattern: "GET" + api + "/jobs/{$}", want: answers{401, 403, reached, reached}},
		{pattern: "POST" + api + "/jobs/{job}/stop", want: toEditors(200), with: other},
		{pattern: "DELETE" + api + "/jobs/{job}", want: toEditors(reached), with: other},

		{pattern: "GET" + proxy, want: toViewers, with: at("jobs/{job}/logs"), shows: "{marker}"},
		{pattern: "PUT" + proxy, want: toEditors(200), with: at("packages/gcs/{package}")},
		{pattern: "POST" + proxy, want: toEditors(200), with: at("jobs/"), body: fmt.Sprintf(submission, "b")},
		{pattern: "POST" + proxy, want: toEditors(200), with: at("jobs/b/stop")},
		{pattern: "DELETE" + proxy, want: toEditors(reached), with: at("jobs/b")},
		// This goes to the API server's own proxy, which finds no endpoints here.
		{pattern: "PATCH" + proxy, want: toEditors(404), with: at("serve/applications/")},
	}
}

func changeCases() []routeCase {
	const namespace = "POST /remora/v1/namespaces/{namespace}"
	job := strings.Replace(fmt.Sprintf(routesJob, "{name}-3", ""), "any", "{cluster}", 1)
	return []routeCase{
		{pattern: namespace + "/submissions", want: toEditors(201), body: fmt.Sprintf(routesFolder, job)},
		{pattern: "POST /api/create/{kind}", want: toEditors(200), body: fmt.Sprintf(routesForm, "{name}-4")},
		{pattern: namespace + "/rayjobs/{name}/stop", want: toEditors(202)},
		{
			pattern: "POST /api/action/{kind}/{namespace}/{name}/{action}", want: toEditors(200),
			with: []string{"{action}", "delete"}, body: `{"uid": "{id}"}`,
		},
		{pattern: "POST /logout", want: toAnyone},
	}
}
