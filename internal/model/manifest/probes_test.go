package manifest

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/fixture"
)

func TestTheAgentIsProbedOnLoopbackWhereRayMayTakeAnotherAddress(t *testing.T) {
	const podIP = "env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]"
	for _, test := range []struct {
		params, container          string
		ipv6, host, multus, onLoop bool
	}{
		{},
		{params: "node-ip-address: $IP", container: podIP},
		{params: "node-ip-address: $(IP)", container: podIP, host: true},
		{params: "node-ip-address: $RDMA_IP", container: podIP, onLoop: true},
		{container: "command: [ray start --node-ip-address=10.1.1.1 --block]", onLoop: true},
		{ipv6: true, onLoop: true},
		{host: true, onLoop: true},
		{multus: true, onLoop: true},
	} {
		cluster := fixture.ClusterWith(t, "rayVersion: 2.52.1", "rayStartParams: {"+test.params+"}", test.container)
		template := &cluster.Spec.WorkerGroupSpecs[0].Template
		if template.Spec.HostNetwork = test.host; test.multus {
			template.Annotations = map[string]string{"k8s.v1.cni.cncf.io/networks": "rdma"}
		}
		ray := workerOf(cluster, Options{IPv6: test.ipv6}).Spec.Containers[0]
		if (ray.ReadinessProbe.Exec != nil) != test.onLoop || (ray.LivenessProbe.Exec != nil) != test.onLoop {
			t.Errorf("%+v: the probes are %v and %v", test, ray.ReadinessProbe, ray.LivenessProbe)
		}
	}
}

func TestTheLoopbackProbePassesOnlyAHealthyAgent(t *testing.T) {
	var code atomic.Int32
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/local_raylet_healthz" {
			t.Errorf("it asked for %s", r.URL)
		}
		w.WriteHeader(int(code.Load()))
	}))
	defer agent.Close()
	_, port, _ := net.SplitHostPort(agent.Listener.Addr().String())
	cluster := fixture.ClusterWith(t, "",
		`rayStartParams: {node-ip-address: 10.1.1.1, dashboard-agent-listen-port: "`+port+`"}`, "")
	probe := headOf(cluster, Options{}).Spec.Containers[0].ReadinessProbe.Exec
	if probe == nil {
		t.Fatal("the probe goes to the pod's address")
	}
	for status, passes := range map[int32]bool{http.StatusOK: true, http.StatusServiceUnavailable: false} {
		code.Store(status)
		out, err := exec.CommandContext(t.Context(), probe.Command[0], probe.Command[1:]...).CombinedOutput()
		if (err == nil) != passes {
			t.Errorf("HTTP %d: %v, %s", status, err, out)
		}
	}
}

func TestAServicesWorkerIsProbedOnTheHeadsServePort(t *testing.T) {
	cluster := fixture.ClusterWith(t, "", "", "ports: [{name: serve, containerPort: 9000}]")
	cluster.Labels = map[string]string{rayv1.LabelOriginatedKind: rayv1.KindRayService}
	cluster.Spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Ports = nil
	if port := workerOf(cluster, Options{}).Spec.Containers[0].ReadinessProbe.HTTPGet.Port.IntVal; port != 9000 {
		t.Errorf("the port is %d", port)
	}
}

func TestOnIPv6TheDashboardListensInBothFamilies(t *testing.T) {
	for params, want := range map[string]string{
		"": "", "dashboard-host: 0.0.0.0": "", "dashboard-host: localhost": "localhost",
	} {
		ray := headOf(fixture.ClusterWith(t, "", "rayStartParams: {"+params+"}", ""), Options{
			IPv6: true,
		}).Spec.Containers[0]
		if !strings.Contains(ray.Args[0], " --dashboard-host="+want+" ") {
			t.Errorf("{%s}: got %q", params, ray.Args[0])
		}
		if address := rayspec.FindEnv(ray.Env, "RAY_ADDRESS").Value; address != "127.0.0.1:6379" {
			t.Errorf("Ray 2.39 cannot read the address %s", address)
		}
	}
}

func TestNodeLabelsAreWrittenAsEachRayReadsThem(t *testing.T) {
	for version, want := range map[string]string{"2.39.0": `'{"a":"b","c":"d"}'`, "2.54.0": "a=b,c=d"} {
		start := workerOf(fixture.ClusterWith(t, "rayVersion: "+version, "labels: {a: b, c: d}", ""),
			Options{}).Spec.Containers[0].Args[0]
		if !strings.Contains(start, " --labels="+want+" ") {
			t.Errorf("Ray %s starts as %q", version, start)
		}
	}
}
