package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func TestKubernetesClientsWorkThroughTheServer(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	r := &recording{Env: env, server: env.InstallServer(env.NewFolderStore(), NewEnv(t))}
	r.server.Start()
	r.server.AwaitRecording()
	editor := r.newReader(env, "editor", "edit")
	for name, test := range map[string]func(*apiCaller, *recording){
		"client-go": apiWithClientGo, "kubectl": apiWithKubectl, "events": apiEvents, "one name": apiWatchOfOneName,
		"refusals": apiRefusals,
	} {
		t.Run(name, func(t *testing.T) { test(newAPICaller(t, r.server, editor), r) })
	}
}

func apiWithClientGo(c *apiCaller, r *recording) {
	ctx, ours := c.Context(), metav1.ListOptions{LabelSelector: "by=client-go"}
	all := dynamic.NewForConfigOrDie(c.config).Resource(rayv1.GroupVersion.WithResource("rayclusters"))
	clusters := all.Namespace(r.Name)
	watcher, err := clusters.Watch(ctx, ours)
	c.must(err)
	defer watcher.Stop()
	next := func(kind watch.EventType, name string) *unstructured.Unstructured {
		c.Helper()
		event := <-watcher.ResultChan()
		object, _ := event.Object.(*unstructured.Unstructured)
		if event.Type != kind || object.GetName() != name {
			c.Fatalf("the event is %+v, want %s of %s", event, kind, name)
		}
		return object
	}
	for _, name := range []string{"a", "b", "c"} {
		cluster := &unstructured.Unstructured{}
		c.must(yaml.Unmarshal([]byte(rayCluster(name, "")), &cluster.Object))
		cluster.SetLabels(map[string]string{"by": "client-go"})
		_, err := clusters.Create(ctx, cluster, metav1.CreateOptions{})
		c.must(err)
		next(watch.Added, name)
	}

	var pages []int
	page := metav1.ListOptions{LabelSelector: ours.LabelSelector, Limit: 2}
	for pages == nil || page.Continue != "" {
		list, err := clusters.List(ctx, page)
		c.must(err)
		pages, page.Continue = append(pages, len(list.Items)), list.GetContinue()
	}
	if _, err := all.List(ctx, ours); !slices.Equal(pages, []int{2, 1}) || !apierrors.IsForbidden(err) {
		c.Errorf("the pages have %v, and all namespaces give %v", pages, err)
	}

	suspend := []byte(`{"spec": {"suspend": true}}`)
	_, err = clusters.Patch(ctx, "a", types.MergePatchType, suspend, metav1.PatchOptions{})
	c.must(err)
	patched := next(watch.Modified, "a")
	patched.SetAnnotations(map[string]string{"note": "mine"})
	_, err = clusters.Update(ctx, patched, metav1.UpdateOptions{})
	c.must(err)
	next(watch.Modified, "a")
	if stored := harness.Get[rayv1.RayCluster](r.Namespace, "a"); !*stored.Spec.Suspend ||
		stored.Annotations["note"] != "mine" {
		c.Errorf("it is %+v", stored)
	}
	path := "GET /apis/ray.io/v1/namespaces/" + r.Name + "/rayclusters"
	c.want(path, 200, `"kind":"RayClusterList"`)
	c.want(path+"/a/status", 200, `"note":"mine"`)

	c.must(clusters.Delete(ctx, "b", metav1.DeleteOptions{}))
	next(watch.Deleted, "b")
	c.must(clusters.DeleteCollection(ctx, metav1.DeleteOptions{}, ours))
	next(watch.Deleted, "a")
	next(watch.Deleted, "c")
	c.want(path+"/a", 404, `"reason":"NotFound"`)
}

func apiWithKubectl(c *apiCaller, r *recording) {
	folder, kubectl := c.TempDir(), filepath.Join(plane.tools, "kubectl")
	kubeconfig, pool := filepath.Join(folder, "editor.conf"), filepath.Join(folder, "pool.yaml")
	c.must(writeKubeconfig(kubeconfig, c.config, r.Name))
	c.must(os.WriteFile(pool, []byte(`{apiVersion: remora.ray.io/v1alpha1, kind: RayClusterPool,
  metadata: {name: small}, spec: {maxClusters: 1, template: {spec: {headGroupSpec: {`+tinyTemplate+`}}}}}`), 0o600))
	for _, step := range [][2]string{
		{"apply -f " + pool, "rayclusterpool.remora.ray.io/small created"},
		{"get rayclusterpools", "\nsmall "},
		{"delete -f " + pool, `"small" deleted`},
	} {
		args := "--insecure-skip-tls-verify --kubeconfig " + kubeconfig + " --cache-dir " + folder + " " + step[0]
		if printed, err := harness.Run(c.Context(), kubectl, strings.Fields(args)...); err != nil ||
			!strings.Contains(printed, step[1]) {
			c.Fatalf("%s: %s, and %v", step[0], printed, err)
		}
	}
	c.want("GET /version/", 200, "gitVersion")
	c.want("GET /apis/", 200, "ray.io/v1")
	c.want("GET /apis/ray.io/v1", 200, "raycronjobs")
}

func apiEvents(c *apiCaller, r *recording) {
	r.Apply(rayCluster("noisy", ""))
	r.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}`)
	cluster := harness.Get[rayv1.RayCluster](r.Namespace, "noisy")
	r.warnAbout(cluster, "First", "of Ray")
	r.warnAbout(cluster, "Second", "of Ray")
	r.warnAbout(harness.Get[corev1.ConfigMap](r.Namespace, "other"), "First", "of another")
	for query, want := range map[string]int{
		"": 2, "fieldSelector=reason%3DFirst": 1, "fieldSelector=regarding.apiVersion%3Dv1": 0,
		"fieldSelector=&fieldSelector=regarding.apiVersion%3Dv1": 2,
	} {
		var list struct{ Items []struct{ Note string } }
		reply := c.want("GET /apis/events.k8s.io/v1/namespaces/"+r.Name+"/events?"+query, 200)
		if c.decode(reply, &list); len(list.Items) != want || strings.Contains(reply, "of another") {
			c.Errorf("%s gives %+v", query, list)
		}
	}
}

func apiWatchOfOneName(c *apiCaller, r *recording) {
	r.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: one}, rules: [
		{apiGroups: [ray.io], resources: [rayjobs], verbs: [watch], resourceNames: [train]},
		{apiGroups: [ray.io], resources: [rayservices], verbs: [list]}]}`)
	user := r.newReader(r.Env, "one", "")
	r.Apply(bindingOf("RoleBinding", "one", "Role", "one", user.user))
	r.awaitRight(user.user, "list", "ray.io", "rayservices")
	r.Apply(jobManifest())
	c = newAPICaller(c.T, r.server, user)
	jobs := dynamic.NewForConfigOrDie(c.config).Resource(rayv1.GroupVersion.WithResource("rayjobs")).Namespace(r.Name)
	watcher, err := jobs.Watch(c.Context(), metav1.ListOptions{FieldSelector: "metadata.name=train"})
	c.must(err)
	defer watcher.Stop()
	if event := <-watcher.ResultChan(); event.Type != watch.Added {
		c.Errorf("the event is %+v", event)
	}
	c.want("GET /apis/ray.io/v1/namespaces/"+r.Name+"/rayjobs?watch", 403, "you may not watch rayjobs.ray.io")
}

func apiRefusals(c *apiCaller, r *recording) {
	clusters := "/apis/ray.io/v1/namespaces/" + r.Name + "/rayclusters"
	manifest := rayCluster("templated", "", "groupName: a, computeTemplate: small")
	c.send("POST "+clusters, "application/yaml", strings.NewReader(manifest), 422,
		"spec.workerGroupSpecs[0].computeTemplate: Forbidden: Remora has no compute templates")
	c.want("GET "+clusters+"/templated", 404)
	manifest = rayCluster("templated", "", "groupName: a")
	c.send("POST "+clusters, "application/yaml", strings.NewReader(manifest), 201, `"name":"templated"`)
	c.want("GET /apis/v1/namespaces/"+r.Name+"/clusters", 410, "v1 API is left out: use /apis/ray.io/v1")
}
