package packaging

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remora-ray/remora/internal/model/history"
)

const serverDeployment = "Deployment ops/remora-server"

func (r release) serverPod(t *testing.T) corev1.PodTemplateSpec {
	t.Helper()
	var deployment appsv1.Deployment
	r.decode(t, serverDeployment, &deployment)
	return deployment.Spec.Template
}

func TestTheServerComesWithItsPolicyItsAlertsAndTheOperatorsFlag(t *testing.T) {
	for values, want := range map[string]bool{
		``:                                  true,
		`admissionPolicy: false`:            true,
		`server: {enabled: false}`:          false,
		`server: null`:                      false, // As --reuse-values has it, from a release without a server.
		`rbacEnable: false`:                 false,
		`singleNamespaceInstall: true`:      false,
		`image: {repository: team/renamed}`: false,
		`{rbacEnable: false, server: {enabled: true}}`:            true,
		`{singleNamespaceInstall: true, server: {enabled: true}}`: true,
	} {
		r := render(t, values, "--set=metrics.prometheusRule.enabled=true")
		flags := r.deployment(t).Spec.Template.Spec.Containers[0].Args
		for part, got := range map[string]bool{
			"pod":    r[serverDeployment] != nil,
			"policy": r["ValidatingAdmissionPolicyBinding /remora-server-tickets.ops"] != nil,
			"alerts": strings.Contains(fmt.Sprint(r["PrometheusRule ops/remora"]), "RemoraServerIsDown"),
			"flag":   slices.Contains(flags, "--history-server=ops/remora-server"),
		} {
			if got != want {
				t.Errorf("with %q, the server's %s is there = %t", values, part, got)
			}
		}
	}
}

func TestTheServersImageFollowsTheOperators(t *testing.T) {
	for values, want := range map[string]string{
		`image: {repository: "r.example:5000/operator", tag: 20260101}`:           "r.example:5000/server:20260101",
		`image: {repository: quay.example/kuberay/operator, tag: v1.7.0}`:         "remora/server:dev",
		`{image: {repository: a/b, tag: v2}, server: {image: {repository: a/c}}}`: "a/c:v2",
		`server: {image: {tag: v3}}`:                                              "remora/server:v3",
	} {
		if got := render(t, values).serverPod(t).Spec.Containers[0].Image; got != want {
			t.Errorf("with %q it runs %s, want %s", values, got, want)
		}
	}
}

func TestValuesBecomeTheServersFlags(t *testing.T) {
	const (
		size   = "--max-size=8589934592"
		own    = "--namespace=ops"
		month  = "--retention=720h"
		volume = "--store=file:///history"
		bucket = "s3://b?endpoint=http://s3.example:8333&kmskeyid=k&prefix=a@b/"
	)
	usual := []string{
		"--service=remora-server", "--session-lifetime=12h", "--usage-retention=400",
		"--witness-webhook=remora-server-witness.ops",
	}
	for values, want := range map[string][]string{
		``: {size, own, month, volume},
		`server: {volume: {size: 1.5T}, retention: 7}`:   {"--max-size=1200000000000", own, "--retention=168h", volume},
		`server: {maxSize: 2Gi, extraArgs: [--x]}`:       {"--max-size=2Gi", own, month, volume, "--x"},
		`server: {store: {url: "` + bucket + `"}}`:       {"--max-size=100Gi", own, month, "--store=" + bucket},
		`server: {maxSize: 1Ti, store: {url: "gs://b"}}`: {"--max-size=1Ti", own, month, "--store=gs://b"},
		`extraArgs: [--watch-namespace, "a,b"]`:          {size, own, month, volume, "--watch-namespace=a,b"},
		`{useKubernetesProxy: true, watchNamespace: [a, b]}`: {
			size, own, month, volume, "--use-kubernetes-proxy=true", "--watch-namespace=a,b",
		},
		`server: {import: {url: "gs://old", intoNewerNamespaces: true}}`: {
			"--import=gs://old", "--import-into-newer-namespaces=true", size, own, month, volume,
		},
	} {
		got := render(t, values).serverPod(t).Spec.Containers[0].Args
		if diff := cmp.Diff(slices.Concat(want, usual), got, cmpopts.SortSlices(strings.Compare)); diff != "" {
			t.Errorf("flags for %q (-want +got):\n%s", values, diff)
		}
	}
}

func TestABadServerValueIsRefusedByNameAndNoCredentialIsShown(t *testing.T) {
	for values, want := range map[string]string{
		`store: {url: "s3://me:hunter2@b"}`:                             "server.store.url holds credentials",
		`store: {url: "s3://me:a/hunter2@b"}`:                           "server.store.url holds credentials",
		`store: {url: "s3://b?endpoint=https://me:hunter2@s3.example"}`: "server.store.url holds credentials",
		`store: {url: "s3://b?prefix=a/&SecretAccessKey=hunter2"}`:      "server.store.url holds credentials",
		`store: {url: "azblob://c?sv=2024&sig=hunter2"}`:                "server.store.url holds credentials",
		`import: {url: "azblob://c?account_key=hunter2"}`:               "server.import.url holds credentials",
		`extraArgs: ["--store=s3://me:hunter2@b"]`:                      "server.extraArgs holds credentials",
		`retention: 0`:         "retention",
		`retention: 30d`:       "retention",
		`retention: null`:      "--reset-then-reuse-values",
		`volume: {size: 10GB}`: "size",
		`maxSize: 11Gi`:        "server.maxSize",
		`readers: [{name: a}]`: "readers",
	} {
		_, err := template(t, "server: {"+values+"}")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: want an error with %q and no secret, got %v", values, want, err)
		}
	}
}

func TestEachServiceReachesItsOwnPodAlone(t *testing.T) {
	r := render(t, `server: {labels: {app.kubernetes.io/name: remora}}`)
	pods := map[string]corev1.PodTemplateSpec{"remora": r.deployment(t).Spec.Template, "remora-server": r.serverPod(t)}
	for name := range pods {
		var service corev1.Service
		r.decode(t, "Service ops/"+name, &service)
		selector := labels.SelectorFromSet(service.Spec.Selector)
		for owner, pod := range pods {
			if got := selector.Matches(labels.Set(pod.Labels)); got != (owner == name) {
				t.Errorf("the Service %s selects the pod of %s = %t", name, owner, got)
			}
		}
	}
}

func TestTheServerHasThePortsAndTheLabelThatTheCodeExpects(t *testing.T) {
	r := render(t, `server: {annotations: {config.linkerd.io/skip-inbound-ports: "25"}}`)
	var service corev1.Service
	r.decode(t, "Service ops/remora-server", &service)
	ports := map[string]int32{}
	for _, port := range service.Spec.Ports {
		ports[port.Name] = port.Port
	}
	pod := r.serverPod(t)
	want := []any{
		map[string]int32{"intake": history.IntakePort, "read": history.ReadPort, "metrics": 8080, "api": 8888}, "true",
		map[string]string{
			"config.linkerd.io/skip-inbound-ports": "25,8443", "traffic.sidecar.istio.io/excludeInboundPorts": "8443",
		},
	}
	if diff := cmp.Diff(want, []any{ports, pod.Labels[history.LabelServer], pod.Annotations}); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheServersClaimOutlivesTheReleaseAndIsMadeOnlyIfNeeded(t *testing.T) {
	const key = "PersistentVolumeClaim ops/remora-server"
	var claim corev1.PersistentVolumeClaim
	render(t, `server: {volume: {storageClass: fast}}`).decode(t, key, &claim)
	if claim.Annotations["helm.sh/resource-policy"] != "keep" || *claim.Spec.StorageClassName != "fast" ||
		claim.Annotations["argocd.argoproj.io/sync-options"] != "Prune=false,Delete=false" {
		t.Errorf("the claim is %+v", claim)
	}
	for values, want := range map[string]string{
		``: "remora-server", `server: {volume: {existingClaim: mine}}`: "mine", `server: {store: {url: "gs://b"}}`: "",
	} {
		r, mounted := render(t, values), ""
		for _, volume := range r.serverPod(t).Spec.Volumes {
			mounted += volume.PersistentVolumeClaim.ClaimName
		}
		if made := r[key] != nil; mounted != want || made != (values == "") {
			t.Errorf("with %q it mounts %q, and a claim is made = %t", values, mounted, made)
		}
	}
}

func TestTheServersPodIsPlacedAsTheOperatorsUnlessToldOtherwise(t *testing.T) {
	pod := render(t, `
nodeSelector: {pool: system}
tolerations: [{operator: Exists}]
priorityClassName: high
imagePullSecrets: [{name: registry}]
server: {tolerations: [], priorityClassName: low}`).serverPod(t).Spec
	got := []any{pod.NodeSelector["pool"], len(pod.Tolerations), pod.PriorityClassName, len(pod.ImagePullSecrets)}
	if diff := cmp.Diff([]any{"system", 0, "low", 1}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOpenShiftChoosesTheServersGroup(t *testing.T) {
	if group := render(t, "").serverPod(t).Spec.SecurityContext.FSGroup; group == nil {
		t.Error("elsewhere, the volume would not be writable")
	}
	pod := render(t, "", "--api-versions=security.openshift.io/v1").serverPod(t)
	if group := pod.Spec.SecurityContext.FSGroup; group != nil {
		t.Errorf("it asks for the group %d", *group)
	}
}

func TestTheServersSoftMemoryLimitFollowsItsHardOne(t *testing.T) {
	for values, want := range map[string]string{
		``: "GOMEMLIMIT=966367641",
		`resources: {limits: {memory: 2000000000}}`: "GOMEMLIMIT=1800000000",
		`resources: {limits: null}`:                 "",
		`env: [{name: GOMEMLIMIT, value: 500MiB}]`:  "GOMEMLIMIT=500MiB",
	} {
		var got []string
		for _, variable := range render(t, "server: {"+values+"}").serverPod(t).Spec.Containers[0].Env {
			got = append(got, variable.Name+"="+variable.Value)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("with %q it has %q, want %q", values, got, want)
		}
	}
}

func TestTheServiceMonitorScrapesTheOperatorAndTheServer(t *testing.T) {
	r := render(t, `metrics: {serviceMonitor: {enabled: true}}`)
	var monitor struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []struct{ Port string }
		}
	}
	text, err := r["ServiceMonitor ops/remora"].MarshalJSON()
	must(t, err)
	must(t, json.Unmarshal(text, &monitor))
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)
	must(t, err)
	for _, name := range []string{"remora", "remora-server"} {
		var service corev1.Service
		r.decode(t, "Service ops/"+name, &service)
		var scraped []int32
		for _, port := range service.Spec.Ports {
			if slices.Contains(monitor.Spec.Endpoints, struct{ Port string }{port.Name}) {
				scraped = append(scraped, port.Port)
			}
		}
		if !selector.Matches(labels.Set(service.Labels)) || !slices.Equal(scraped, []int32{8080}) {
			t.Errorf("%s has the labels %v and the scraped ports %v, for %s", name, service.Labels, scraped, selector)
		}
	}
}
