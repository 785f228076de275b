package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
)

const (
	// serverName is the chart's, for the release that hack/bench renders.
	serverName = "remora-server"
	// serverIP is among the pods' addresses, far from those that Ray's get.
	serverIP = "10.244.255.2"
)

var (
	intakeURL   = "http://" + net.JoinHostPort(serverIP, strconv.Itoa(history.IntakePort))
	storeWrites = regexp.MustCompile(`remora_history_write_seconds_count (\S+)`)
)

// simulateHistory stands in for Ray and the kubelets, and gives the server's process a Service.
func (e *benchEnv) simulateHistory() (*fakeRay, *fakeAgents) {
	// The API server's proxy goes only to an address that a pod has.
	e.create(corePath(home, "pods"), object{
		"metadata": named(serverName), "spec": object{"containers": []object{{"name": "server", "image": "none"}}},
	})
	e.call(http.MethodPatch, corePath(home, "pods/"+serverName+"/status"), object{"status": readyAt(serverIP)}, nil)
	ports := []object{{"port": history.ReadPort}}
	e.create(corePath(home, "services"), object{"metadata": named(serverName), "spec": object{"ports": ports}})
	address := object{"ip": serverIP, "targetRef": object{"kind": "Pod", "namespace": home, "name": serverName}}
	e.create(corePath(home, "endpoints"), object{
		"metadata": named(serverName), "subsets": []object{{"addresses": []object{address}, "ports": ports}},
	})

	go e.reportPods(func(ip string) object {
		status := readyAt(ip)
		status["containerStatuses"] = []object{
			{"name": "ray", "ready": true, "state": object{"running": object{"startedAt": time.Now()}}},
		}
		return status
	})
	return startFakeRay(), startFakeAgents()
}

func (e *benchEnv) startRecordingOperator() *operator {
	return e.startOperator("--history-server="+home+"/"+serverName, "--history-intake-url="+intakeURL)
}

// runFakeJob returns the pods of the only job once it runs, the head first.
func (e *benchEnv) runFakeJob(name string, nodes int) []corev1.Pod {
	e.create(rayPath(home, "rayjobs"), fakeJob(name, nodes-1))
	var pods corev1.PodList
	await("the job to run", func() bool { return e.jobs.count(isRunning) == 1 })
	e.call(http.MethodGet, corePath(home, "pods")+"?labelSelector=ray.io/node-type", nil, &pods)
	if len(pods.Items) != nodes {
		check(fmt.Errorf("the job runs with %d pods, not %d", len(pods.Items), nodes))
	}
	head := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return raypod.IsHead(&pod) })
	pods.Items[0], pods.Items[head] = pods.Items[head], pods.Items[0]
	return pods.Items
}

func (e *benchEnv) storeDir() string { return filepath.Join(e.dir, "history") }

// server is one process of remora-server. Each has the same store.
type server struct{ program }

// startServer returns once the server has read its store's index and records.
func (e *benchEnv) startServer() server {
	command := []string{"bin/remora-server", "--namespace=" + home, "--store=file://" + e.storeDir()}
	s := server{e.start("server.log", command)}
	await("the server to record", func() bool {
		s.peakMegabytes() // It ends the run if the process has ended.
		status, _ := send(http.MethodPost, intakeURL+history.FlushPath, []byte("{}"))
		return status == http.StatusNoContent
	})
	return s
}

func (server) storeWrites() float64 {
	_, metrics := send(http.MethodGet, "http://"+serverIP+":8080/metrics", nil)
	return must(strconv.ParseFloat(string(storeWrites.FindSubmatch(metrics)[1]), 64))
}

// send gives the status 0 if there is no answer.
func send(method, url string, body []byte) (status int, answer []byte) {
	request := must(http.NewRequestWithContext(context.Background(), method, url, bytes.NewReader(body)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

// newReader is as a new process of the plugin: it has yet to find the server, and has no ticket.
func newReader() *past.Client {
	return must(ops.New(must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))))).History
}

func findRun(reader *past.Client, name string) history.Query {
	runs := must(reader.Runs(context.Background(), history.Filter{Namespace: home, Name: name})).Runs
	if len(runs) != 1 {
		check(fmt.Errorf("history has %d runs of the name %s", len(runs), name))
	}
	return history.QueryOf(&runs[0])
}

// readLog ends the run at a gap.
func readLog(reader *past.Client, run history.Query, path string) (string, error) {
	var text bytes.Buffer
	run.Path = path
	_, err := reader.Log(context.Background(), run, &text, func(gap string) {
		check(fmt.Errorf("the log %s has a gap: %s", path, gap))
	})
	return text.String(), err
}
