package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/test/harness"
)

// consoleStream opens one of the shared console's WebSockets, and keeps all that it is sent.
func (s *Server) consoleStream(token, path string) *harness.Transcript {
	s.env.T.Helper()
	config := s.APIConfig(token)
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	s.env.Must(err)
	ctx, heard := s.env.T.Context(), &harness.Transcript{}
	//nolint:bodyclose // The socket owns it.
	socket, _, err := websocket.Dial(ctx, config.Host+"/api/"+path, &websocket.DialOptions{HTTPClient: client})
	s.env.Must(err)
	socket.SetReadLimit(-1)
	go func() {
		for _, message, err := socket.Read(ctx); err == nil; _, message, err = socket.Read(ctx) {
			_, _ = heard.Write(message)
		}
	}()
	return heard
}

func (e *Env) awaitHeard(stream *harness.Transcript, texts ...string) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("a page to be sent %q", texts), func() error {
		for _, text := range texts {
			if !strings.Contains(stream.String(), text) {
				return fmt.Errorf("it has %s", stream)
			}
		}
		return nil
	})
}

// awaitConsoleRuns waits until the console's list of runs, with no namespace, has just these.
func (r *recording) awaitConsoleRuns(token, want string) {
	r.T.Helper()
	r.Eventually("the runs "+want, func() error {
		var list struct{ Runs []struct{ Name string } }
		status, reply := r.server.Call(token, http.MethodPost, "/api/runs", `{"kind": "cluster"}`)
		if json.Unmarshal([]byte(reply), &list) != nil || status != http.StatusOK || fmt.Sprint(list.Runs) != want {
			return fmt.Errorf("the answer is %d: %s", status, reply)
		}
		return nil
	})
}

func TestTheSharedConsoleShowsEachUserTheirOwn(t *testing.T) {
	t.Parallel()
	env, other := NewEnv(t), NewEnv(t)
	r := startRecording(env, env.NewFolderStore(), other.Name)
	ann, bob := r.viewer.config.BearerToken, r.newReader(other, "bob", "view").config.BearerToken
	leaver := r.newReader(env, "leaver", "view").config.BearerToken
	newcomer := r.newReader(other, "newcomer", "")
	clusterNamed := func(name string) string { return rayCluster(name, "rayVersion: 2.54.0") }
	env.Apply(clusterNamed("anns"))
	other.Apply(clusterNamed("bobs"))

	stream, annsPage := r.server.consoleStream, "object/cluster/"+env.Name+"/anns"
	annsRows, bobsRows, bobsLook := stream(ann, "fleet"), stream(bob, "fleet"), stream(bob, annsPage)
	leaversRows, leaversPage := stream(leaver, "fleet"), stream(leaver, annsPage)
	newcomersRows := stream(newcomer.config.BearerToken, "fleet")
	env.awaitHeard(annsRows, `"name":"anns"`, `"loaded":true`)
	env.awaitHeard(bobsRows, `"name":"bobs"`, `"loaded":true`)
	env.awaitHeard(bobsLook, "you may not get rayclusters.ray.io in the namespace "+env.Name)
	env.awaitHeard(leaversRows, `"name":"anns"`)
	env.awaitHeard(leaversPage, `"name":"anns"`)
	env.awaitHeard(newcomersRows, `"loaded":true`)
	env.Delete(harness.Get[rbacv1.RoleBinding](env.Namespace, "leaver"))
	other.Apply(bindingOf("RoleBinding", "newcomer", "ClusterRole", "view", newcomer.user))

	env.stage(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: waits},
		spec: {entrypoint: train, managedBy: kueue.x-k8s.io/multikueue, rayClusterSpec: ` + jobsCluster + `}}`)
	log := stream(ann, "log/job/"+env.Name+"/waits")

	tab := r.server.openLoggedIn(ann)
	tab.visit("cluster", "anns")
	tab.See("section[aria-label=Pods]", "anns-head", "Pending")
	tab.See(".facts", "Ray dashboard")
	env.playHead("anns")
	tab.See("section[aria-label=Pods]", "anns-head", "Ready")
	env.warnAbout(harness.Get[rayv1.RayCluster](env.Namespace, "anns"), "Slow", "it takes long")
	tab.Click(".tabs a", "Events")
	tab.See("section[aria-label=Events]", "it takes long")
	tab.Go(tab.url + "#/new/job")
	tab.Until("the form to have her namespace",
		`(namespace) => document.querySelector("[name=namespace]")?.value === namespace`, env.Name)

	env.Apply(`{apiVersion: remora.ray.io/v1alpha1, kind: RayClusterPool, metadata: {name: warm},
		spec: {warm: 0, template: {spec: ` + jobsCluster + `}}}`)
	pool := harness.Get[v1alpha1.RayClusterPool](env.Namespace, "warm")
	env.Must(env.Client.Create(t.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "about-the-pool"}, Message: "the pool is low",
		InvolvedObject: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindPool,
			Namespace: env.Name, Name: pool.Name, UID: pool.UID,
		},
	}))
	env.awaitHeard(stream(ann, "object/pool/"+env.Name+"/warm"), "the pool is low")
	r.awaitConsoleRuns(ann, "[{anns}]")
	r.awaitConsoleRuns(bob, "[{bobs}]")

	// A log that waits for its job hears of the job's end through the cache.
	env.awaitHeard(annsRows, `"name":"warm"`, `"name":"waits"`)
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "waits"))
	env.awaitHeard(log, "rayjob/waits was deleted")
	env.awaitHeard(annsRows, fmt.Sprintf(`"gone":[{"kind":"job","namespace":%q,"name":"waits"}]`, env.Name))

	env.awaitHeard(newcomersRows, `"name":"bobs"`)
	env.awaitHeard(leaversRows, fmt.Sprintf(`{"kind":"cluster","namespace":%q,"name":"anns"}`, env.Name))
	env.awaitHeard(leaversPage, "you may not get rayclusters.ray.io")
	r.awaitConsoleRuns(leaver, "[]")
	if strings.Contains(annsRows.String(), other.Name) || strings.Contains(bobsRows.String(), env.Name) ||
		strings.Count(bobsLook.String(), "{") != 1 {
		t.Errorf("Ann was sent %s\nand Bob %s\nand %s", annsRows, bobsRows, bobsLook)
	}
}
