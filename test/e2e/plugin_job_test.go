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
	l := newLaptop(t)
	l.write(awkwardFolder+"/écho args.py", "import json, sys\nprint(json.dumps(sys.argv[1:]))\n", 0o644)
	l.write(awkwardFolder+"/fail.sh", "#!/bin/sh\necho about to fail\nexit 7\n", 0o755)
	l.run("create", "cluster", "dev", "--token-auth", "--worker-replicas", "0", "--wait",
		"--annotations", "note=hunter2-annotation", "--head-ray-start-params", "node-name=hunter2-parameter")
	submit := []string{"job", "submit", "-c", "dev", "--working-dir", awkwardFolder}

	l.step("arguments arrive intact", func(l laptop) {
		args := append(append(submit, "--", "python", "écho args.py"), awkwardArguments...)
		p := l.start(args...).expect(0, "Uploading", "rayjob/mes-donnees-d-ete-")
		var got []string
		l.Must(json.Unmarshal([]byte(p.await(`(?m)^\[".*\]$`)), &got))
		if diff := cmp.Diff(awkwardArguments, got); diff != "" {
			l.T.Errorf("the arguments changed (-typed +arrived):\n%s", diff)
		}
	})
	l.step("a failing script's status is passed on", func(l laptop) {
		args := append(submit, "--name", "fails", "--submission-id", "taken",
			"--", "./fail.sh", "--key=hunter2-argument")
		l.start(args...).expect(7, "Ray already has", "about to fail")
		l.start("job", "logs", "-f", "fails").expect(7, "about to fail")
		l.start("status", "rayjob/fails").expect(0, "AppFailed", "about to fail")
		l.start(append(submit, "--submission-id", "taken", "--", "true")...).expect(1, "already has a job with that ID")
	})
	l.step("a runtime environment's local parts are sent", func(l laptop) {
		l.write("lib/helpers/__init__.py", "WORD = 'from a folder'\n", 0o644)
		l.write("lib/single.py", "WORD = 'from a file'\n", 0o644)
		l.write("env.yaml",
			"\ufeffpy_modules: [lib/helpers, lib/single.py]\r\nenv_vars: {N: 1.10, API_TOKEN: hunter2-hunter2}\r\n",
			0o644)
		const script = "import helpers, single, os; " +
			"print(helpers.WORD, single.WORD, os.environ['N'], os.environ['API_TOKEN'])"
		args := append(submit, "--runtime-env", "env.yaml", "--entrypoint-memory", "1000000",
			"--", "python", "-c", script)
		l.start(args...).expect(0, "from a folder from a file 1.10 hunter2-hunter2")
	})
	l.step("Ctrl-C detaches, and the job is followed and stopped", detachAndStop)
	l.step("a session handles the token", sessionHandlesTheToken)
	l.step("exec and log", execAndLog)
	l.step("a user who may read no Secret brings the token", func(l laptop) {
		l.grant("bo", `{apiGroups: [ray.io], resources: ["*"], verbs: [get, watch, create]}`, forwardRule)
		l.start("job", "submit", "-c", "dev", "--as", "bo", "--", "true").expect(1, "secrets", "Ask an administrator")
		header := `{"Authorization": "Bearer ` + l.quietly("get", "token", "dev") + `"}`
		log := l.quietly("job", "submit", "-c", "dev", "--as", "bo", "--headers", header, "--", "echo $((6 * 7)) is it")
		if !strings.Contains(log, "42 is it") {
			l.T.Errorf("the log is %q", log)
		}
	})
	l.step("a bundle holds no secret", func(l laptop) {
		unpacked, err := gzip.NewReader(strings.NewReader(l.quietly("bundle", "-o", "-")))
		l.Must(err)
		content, err := io.ReadAll(unpacked)
		l.Must(err)
		for text, want := range map[string]bool{
			"rayjobs/fails.yaml": true, "pods/dev-head-": true, "deployments/remora.yaml": true, "AppFailed": true,
			l.quietly("get", "token", "dev"): false, "hunter2": false, "about to fail": false,
		} {
			if strings.Contains(string(content), text) != want {
				l.T.Errorf("the bundle holds %q: %v, want %v", text, !want, want)
			}
		}
	})
}

// quietly is run for an output that has no place in the test's log.
func (l laptop) quietly(args ...string) string {
	l.T.Helper()
	p := l.start(args...)
	if err := p.cmd.Wait(); err != nil {
		l.T.Fatalf("%v: %v\n%s", args, err, &p.stderr)
	}
	return p.stdout.String()
}

func detachAndStop(l laptop) {
	p := l.start("job", "submit", "-c", "dev", "--name", "long", "--",
		`i=0; while :; do i=$((i+1)); echo "tick $i"; sleep 0.2; done`)
	p.await("tick 3\n")
	p.interrupt().expect(130, "kubectl ray job logs -f long", "kubectl ray job stop long")

	follower := l.start("job", "logs", "long", "--follow")
	follower.await("tick 20\n")
	l.start("job", "stop", "long").expect(0, "rayjob/long stopped")
	followed := follower.expect(0, "Stopped: rayjob/long").stdout.String()
	if whole := l.run("job", "logs", "long"); followed != whole || strings.Count(whole, "tick 1\n") != 1 {
		l.T.Errorf("the log as followed:\n%s\nand as read afterwards:\n%s", followed, whole)
	}
	if status := harness.Get[rayv1.RayJob](l.Namespace, "long").Status.JobStatus; status != rayv1.JobStatusStopped {
		l.T.Errorf("the job is %s", status)
	}
}

func sessionHandlesTheToken(l laptop) {
	const dashboard = `Ray Dashboard: (\S+)\n`
	get := func(url, origin string) int {
		request, err := http.NewRequestWithContext(l.T.Context(), http.MethodGet, url+"/api/jobs/", nil)
		l.Must(err)
		if origin != "" {
			request.Header.Set("Origin", origin)
		}
		response, err := http.DefaultClient.Do(request)
		l.Must(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	first := l.start("session", "dev")
	open := first.await(dashboard)
	second := l.start("session", "rayjob/long", "--no-token")
	closed := second.await(dashboard)
	got := []int{get(open, ""), get(open, "https://elsewhere.example"), get(closed, "")}
	want := []int{http.StatusOK, http.StatusForbidden, http.StatusUnauthorized}
	if !cmp.Equal(got, want) || open == closed {
		l.T.Errorf("%s, from another site, and %s answered %v, want %v", open, closed, got, want)
	}
	l.start("job", "submit", "-c", "dev", "--address", closed, "--", "echo", "by address").expect(0, "by address\n")
	first.interrupt().expect(0, "Ray Interactive Client: ray://127.0.0.1:")
	second.interrupt().expect(0)
}

const forwardRule = `{apiGroups: [""], resources: [pods/portforward], verbs: [create]}`

// grant gives a user rights in the namespace, and waits until they hold.
func (l laptop) grant(user string, rules ...string) {
	l.T.Helper()
	l.Apply(fmt.Sprintf(`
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
	l.Eventually(user+"'s rights", func() error {
		_, err := l.Kubectl("get", "raycluster", "dev", "--as", user)
		return err
	})
}

func execAndLog(l laptop) {
	l.start("exec", "dev", "--", "sh", "-c", "hostname; exit 3").expect(3, "dev-head-")
	l.grant("ana", `{apiGroups: [ray.io, ""], resources: [rayclusters, pods, pods/log, secrets], verbs: [get, list]}`,
		forwardRule)
	l.run("log", "dev", "--out-dir", "with-tar")
	l.start("exec", "dev", "--as", "ana", "--", "true").expect(1, "pods/exec", "Ask an administrator")
	l.run("log", "dev", "--out-dir", "without-exec", "--as", "ana")
	head := harness.Get[rayv1.RayCluster](l.Namespace, "dev").Status.Head.PodName
	for _, folder := range []string{"with-tar", "without-exec"} {
		wantInFile := map[string]string{
			"stdout.log": "Ray runtime started", "job-driver-taken.log": "about to fail",
			"jobs/supervisor-taken.log": "taken",
		}
		for file, text := range wantInFile {
			content, err := os.ReadFile(filepath.Join(l.home, folder, head, file))
			if !strings.Contains(string(content), text) {
				l.T.Errorf("%s/%s lacks %q: %v", folder, file, text, err)
			}
		}
	}
}

func TestThePluginLeavesNoClusterBehind(t *testing.T) {
	l := newLaptop(t)
	submit := func(flags ...string) *process {
		args := append([]string{"job", "submit", "--worker-replicas", "0"}, flags...)
		return l.start(append(args, "--", "seq", "200000")...)
	}
	l.step("after Ctrl-C or a timeout while it starts", func(l laptop) {
		p := submit("--name", "typo", "--image", l.misspeltImage())
		p.await("Check the spelling")
		p.interrupt().expect(130, "Held up:", "rayproject/rey", "Deleted rayjob/typo and its cluster")
		submit("--name", "gpus", "--head-gpu", "8", "--timeout", "3s").
			expect(1, "gave up", "Deleted rayjob/gpus and its cluster")
		harness.AwaitGone[rayv1.RayJob](l.Namespace, "typo")

		// Ctrl-C reaches the whole pipeline, so the plugin has nobody left to tell.
		piped := l.launch(os.Getenv("PATH"), "bash", "-c",
			`"$0" job submit --name piped --head-gpu 8 --worker-replicas 0 -- true 2>&1 | cat`,
			harness.Path("bin/kubectl-ray"))
		piped.await("Created rayjob/piped")
		l.Must(syscall.Kill(-piped.cmd.Process.Pid, syscall.SIGINT))
		harness.AwaitGone[rayv1.RayJob](l.Namespace, "piped")
		_ = piped.cmd.Wait() // How the shell takes it is not ours to test.
		l.AwaitPods(rayv1.LabelIsRayNode, 0)
	})
	l.step("after a job whose cluster goes at once, and whose log is whole", func(l laptop) {
		p := submit("--name", "brief", "--token-auth", "--ttl-seconds-after-finished", "0").expect(0)
		var want strings.Builder
		for n := range 200000 {
			fmt.Fprintln(&want, n+1)
		}
		// Ray writes this line at some moment after the command has started.
		got := regexp.MustCompile(`Running entrypoint .*\n`).ReplaceAllString(p.stdout.String(), "")
		if !strings.HasSuffix(got, want.String()) || strings.Count(got, "\n77777\n") != 1 {
			l.T.Errorf("the log has %d bytes, and is not the %d that were printed", len(got), want.Len())
		}
		l.AwaitPods(rayv1.LabelIsRayNode, 0)
		l.start("job", "logs", "brief").expect(0, "200000\n", "Only the last lines")
		if ttl := harness.Get[rayv1.RayJob](l.Namespace, "brief").Spec.TTLSecondsAfterFinished; ttl != 0 {
			l.T.Errorf("ttlSecondsAfterFinished is %d", ttl)
		}
	})
}
