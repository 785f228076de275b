//go:build e2e

package e2e

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const awkwardFolder = "mes données d'été"

var awkwardArguments = []string{
	"two  spaces", `"double"`, "it's", "$HOME", "$(id)", "`id`", "", "*", "~", "a;b", "&&", "#", `back\slash`,
	"line\nbreak", "--flag=x y", "é日本語😀",
}

func TestThePluginRunsJobsOnAClusterWithAToken(t *testing.T) {
	e := newPluginEnv(t)
	e.write(awkwardFolder+"/écho args.py", "import json, sys\nprint(json.dumps(sys.argv[1:]))\n", 0o644)
	e.write(awkwardFolder+"/fail.sh", "#!/bin/sh\necho about to fail\nexit 7\n", 0o755)
	e.run("create", "cluster", "dev", "--token-auth", "--worker-replicas", "0", "--wait",
		"--annotations", "note=hunter2-annotation", "--head-ray-start-params", "node-name=hunter2-parameter")
	submit := []string{"job", "submit", "-c", "dev", "--working-dir", awkwardFolder}

	e.step("arguments arrive intact", func(e pluginEnv) {
		args := append(append(submit, "--", "python", "écho args.py"), awkwardArguments...)
		p := e.start(args...).expect(0, "Stored", "rayjob/mes-donnees-d-ete-")
		var got []string
		e.Must(json.Unmarshal([]byte(p.await(`(?m)^\[".*\]$`)), &got))
		if diff := cmp.Diff(awkwardArguments, got); diff != "" {
			e.T.Errorf("the arguments changed (-typed +arrived):\n%s", diff)
		}
	})
	e.step("a failing script's status is passed on", func(e pluginEnv) {
		flags := []string{"--name", "fails", "--submission-id", "taken", "--", "./fail.sh", "--key=hunter2-argument"}
		e.start(append(submit, flags...)...).expect(7, "The server already has", "about to fail")
		e.start("job", "rerun", "fails").expect(7, "about to fail", "rayjob/fails-")
		e.start("job", "rerun", "fails", "--", "cat", "fail.sh").expect(0, "exit 7")
		e.start("job", "logs", "-f", "fails").expect(7, "about to fail")
		e.start("status", "rayjob/fails").expect(0, "AppFailed", "about to fail")
		e.start(append(submit, "--submission-id", "taken", "--", "true")...).expect(1, "already has a job with that ID")
	})
	e.step("a runtime environment's local parts are sent", func(e pluginEnv) {
		e.write("lib/helpers/__init__.py", "WORD = 'from a folder'\n", 0o644)
		e.write("lib/single.py", "WORD = 'from a file'\n", 0o644)
		e.write("env.yaml",
			"\ufeffpy_modules: [lib/helpers, lib/single.py]\r\nenv_vars: {N: 1.10, API_TOKEN: hunter2-hunter2}\r\n",
			0o644)
		const script = "import helpers, single, os; " +
			"print(helpers.WORD, single.WORD, os.environ['N'], os.environ['API_TOKEN'])"
		for flag, route := range map[string]string{
			"--entrypoint-num-cpus=1": "Stored lib/helpers", "--entrypoint-memory=1000000": "goes straight to Ray",
		} {
			flags := []string{"--runtime-env", "env.yaml", flag, "--", "python", "-c", script}
			e.start(append(submit, flags...)...).expect(0, route, "from a folder from a file 1.10 hunter2-hunter2")
		}
	})
	e.step("Ctrl-C detaches, and the job is followed and stopped", detachAndStop)
	e.step("a session handles the token", sessionHandlesTheToken)
	e.step("exec and log", execAndLog)
	e.step("a folder is copied there and back", func(e pluginEnv) {
		content := strings.Repeat("\x00\xff\r\n", 1<<20)
		e.write("sent/sub/data", content, 0o700)
		e.start("cp", "sent", "dev:/tmp/").expect(0, "Copied 1 file")
		e.start("exec", "dev", "--", "stat", "-c", "%a %s", "/tmp/sent/sub/data").expect(0, "700 4194304")
		e.run("cp", "rayjob/long:/tmp/sent", "back")
		if got, err := os.ReadFile(filepath.Join(e.home, "back/sub/data")); string(got) != content {
			e.T.Errorf("%d bytes came back, which differ: %v", len(got), err)
		}
		e.start("cp", "dev:/tmp/nothing", ".").expect(1, "No such file")
	})
	e.step("a user who may read no Secret brings the token", func(e pluginEnv) {
		e.grant("bo", `{apiGroups: [ray.io], resources: ["*"], verbs: [get, watch, create]}`, forwardRule)
		e.start("job", "submit", "-c", "dev", "--as", "bo", "--", "true").expect(1, "secrets", "Ask an administrator")
		header := `{"Authorization": "Bearer ` + e.runUnlogged("get", "token", "dev") + `"}`
		log := e.runUnlogged("job", "submit", "-c", "dev", "--as", "bo", "--headers", header,
			"--", "echo $((6 * 7)) is it")
		if !strings.Contains(log, "42 is it") {
			e.T.Errorf("the log is %q", log)
		}
	})
	e.step("a bundle holds no secret", func(e pluginEnv) {
		unpacked, err := gzip.NewReader(strings.NewReader(e.runUnlogged("bundle", "-o", "-")))
		e.Must(err)
		content, err := io.ReadAll(unpacked)
		e.Must(err)
		for text, want := range map[string]bool{
			"rayjobs/fails.yaml": true, "pods/dev-head-": true, "deployments/remora.yaml": true, "AppFailed": true,
			e.runUnlogged("get", "token", "dev"): false, "hunter2": false, "about to fail": false,
		} {
			if strings.Contains(string(content), text) != want {
				e.T.Errorf("the bundle holds %q: %v, want %v", text, !want, want)
			}
		}
	})
}

// runUnlogged is like run, but keeps the output out of the test's log.
func (e pluginEnv) runUnlogged(args ...string) string {
	e.T.Helper()
	p := e.start(args...)
	if err := p.cmd.Wait(); err != nil {
		e.T.Fatalf("%v: %v\n%s", args, err, &p.stderr)
	}
	return p.stdout.String()
}

func detachAndStop(e pluginEnv) {
	p := e.start("job", "submit", "-c", "dev", "--name", "long", "--",
		`i=0; while :; do i=$((i+1)); echo "tick $i"; sleep 0.2; done`)
	p.await("tick 3\n")
	p.interrupt().expect(130, "kubectl ray job logs -f long", "kubectl ray job stop long")

	follower := e.start("job", "logs", "long", "--follow")
	follower.await("tick 20\n")
	e.start("job", "stop", "long").expect(0, "rayjob/long stopped")
	followed := follower.expect(0, "Stopped: rayjob/long").stdout.String()
	if whole := e.run("job", "logs", "long"); followed != whole || strings.Count(whole, "tick 1\n") != 1 {
		e.T.Errorf("the log as followed:\n%s\nand as read afterwards:\n%s", followed, whole)
	}
	if status := harness.Get[rayv1.RayJob](e.Namespace, "long").Status.JobStatus; status != rayv1.JobStatusStopped {
		e.T.Errorf("the job is %s", status)
	}
}

func sessionHandlesTheToken(e pluginEnv) {
	const dashboard = `Ray Dashboard: (\S+)\n`
	get := func(url, origin string) int {
		request, err := http.NewRequestWithContext(e.T.Context(), http.MethodGet, url+"/api/jobs/", nil)
		e.Must(err)
		if origin != "" {
			request.Header.Set("Origin", origin)
		}
		response, err := http.DefaultClient.Do(request)
		e.Must(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	first := e.start("session", "dev")
	open := first.await(dashboard)
	second := e.start("session", "rayjob/long", "--no-token")
	closed := second.await(dashboard)
	got := []int{get(open, ""), get(open, "https://elsewhere.example"), get(closed, "")}
	want := []int{http.StatusOK, http.StatusForbidden, http.StatusUnauthorized}
	if !cmp.Equal(got, want) || open == closed {
		e.T.Errorf("%s, from another site, and %s answered %v, want %v", open, closed, got, want)
	}
	e.start("job", "submit", "-c", "dev", "--address", closed, "--", "echo", "by address").expect(0, "by address\n")
	first.interrupt().expect(0, "Ray Interactive Client: ray://127.0.0.1:")
	second.interrupt().expect(0)
}

const forwardRule = `{apiGroups: [""], resources: [pods/portforward], verbs: [create]}`

// grant gives a user rights in the namespace, and waits until they hold.
func (e pluginEnv) grant(user string, rules ...string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[1]s}
rules: [%[2]s]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %[1]s}]`, user, strings.Join(rules, ", ")))
	e.Eventually(user+"'s rights", func() error {
		_, err := e.Kubectl("get", "raycluster", "dev", "--as", user)
		return err
	})
}

func execAndLog(e pluginEnv) {
	e.start("exec", "dev", "--", "sh", "-c", "hostname; exit 3").expect(3, "dev-head-")
	e.grant("ana", `{apiGroups: [ray.io, ""], resources: [rayclusters, pods, pods/log, secrets], verbs: [get, list]}`,
		forwardRule)
	e.run("log", "dev", "--out-dir", "with-tar")
	e.start("exec", "dev", "--as", "ana", "--", "true").expect(1, "pods/exec", "Ask an administrator")
	e.run("log", "dev", "--out-dir", "without-exec", "--as", "ana")
	head := harness.Get[rayv1.RayCluster](e.Namespace, "dev").Status.Head.PodName
	for _, folder := range []string{"with-tar", "without-exec"} {
		wantInFile := map[string]string{
			"stdout.log": "Ray runtime started", "job-driver-taken.log": "about to fail",
			"jobs/supervisor-taken.log": "taken",
		}
		for file, text := range wantInFile {
			content, err := os.ReadFile(filepath.Join(e.home, folder, head, file))
			if !strings.Contains(string(content), text) {
				e.T.Errorf("%s/%s lacks %q: %v", folder, file, text, err)
			}
		}
	}
}

func TestThePluginLeavesNoClusterBehind(t *testing.T) {
	e := newPluginEnv(t)
	submit := func(flags ...string) *process {
		args := append([]string{"job", "submit", "--worker-replicas", "0"}, flags...)
		return e.start(append(args, "--", "seq", "200000")...)
	}
	e.step("after Ctrl-C or a timeout while it starts", func(e pluginEnv) {
		p := submit("--name", "typo", "--image", e.misspeltImage())
		p.await("Check the spelling")
		p.interrupt().expect(130, "Held up:", "rayproject/rey", "Deleted rayjob/typo and its cluster")
		submit("--name", "gpus", "--head-gpu", "8", "--timeout", "3s").
			expect(1, "gave up", "Deleted rayjob/gpus and its cluster")
		harness.AwaitGone[rayv1.RayJob](e.Namespace, "typo")

		// Ctrl-C reaches the whole pipeline, so the plugin has nobody left to tell.
		piped := e.launch(os.Getenv("PATH"), "bash", "-c",
			`"$0" job submit --name piped --head-gpu 8 --worker-replicas 0 -- true 2>&1 | cat`,
			harness.Path("bin/kubectl-ray"))
		piped.await("Created rayjob/piped")
		e.Must(syscall.Kill(-piped.cmd.Process.Pid, syscall.SIGINT))
		harness.AwaitGone[rayv1.RayJob](e.Namespace, "piped")
		_ = piped.cmd.Wait() // How the shell takes it is not ours to test.
		e.AwaitPods(rayv1.LabelIsRayNode, 0)
	})
	e.step("after a job whose cluster goes at once, and whose log is whole", func(e pluginEnv) {
		p := submit("--name", "brief", "--token-auth", "--ttl-seconds-after-finished", "0").expect(0)
		var want strings.Builder
		for n := range 200000 {
			fmt.Fprintln(&want, n+1)
		}
		e.AwaitPods(rayv1.LabelIsRayNode, 0)
		for when, reader := range map[string]*process{"live": p, "past": e.start("job", "logs", "brief").expect(0)} {
			// Ray writes this line at some moment after the command has started.
			got := regexp.MustCompile(`Running entrypoint .*\n`).ReplaceAllString(reader.stdout.String(), "")
			if !strings.HasSuffix(got, want.String()) || strings.Count(got, "\n77777\n") != 1 {
				e.T.Errorf("the %s log has %d bytes, and is not the %d that were printed", when, len(got), want.Len())
			}
		}
		if ttl := harness.Get[rayv1.RayJob](e.Namespace, "brief").Spec.TTLSecondsAfterFinished; ttl != 0 {
			e.T.Errorf("ttlSecondsAfterFinished is %d", ttl)
		}
	})
}
