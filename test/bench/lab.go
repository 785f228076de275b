package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	corePath     = "/api/v1/namespaces/default/"
	podsPath     = corePath + "pods"
	clustersPath = "/apis/ray.io/v1/namespaces/default/rayclusters"
	jobsPath     = "/apis/ray.io/v1/namespaces/default/rayjobs"
)

type object = map[string]any

// A lab is a control plane, a view of its objects, and an operator's command line.
type lab struct {
	command  []string
	plotFile string
	// dir is the cluster's own folder.
	dir    string
	server string
	client *http.Client

	pods, clusters, jobs *view
}

func newLab(command []string, plotFile string) *lab {
	admin := os.Getenv("KUBECONFIG")
	config := must(clientcmd.BuildConfigFromFlags("", admin))
	l := &lab{command: command, plotFile: plotFile, dir: filepath.Dir(admin), server: config.Host, client: must(rest.HTTPClientFor(config))}
	l.pods, l.clusters, l.jobs = l.watch(podsPath+"?labelSelector=ray.io/node-type&"), l.watch(clustersPath+"?"), l.watch(jobsPath+"?")

	// The operator runs as a service account, so that the audit log holds its requests alone.
	l.create(corePath+"serviceaccounts", object{"metadata": named("operator")})
	l.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", object{
		"metadata": named("operator"),
		"roleRef":  object{"kind": "ClusterRole", "name": "cluster-admin"},
		"subjects": []object{{"kind": "ServiceAccount", "name": "operator", "namespace": "default"}},
	})
	var request struct{ Status struct{ Token string } }
	l.call(http.MethodPost, corePath+"serviceaccounts/operator/token", object{}, &request)
	kubeconfig := must(clientcmd.LoadFromFile(admin))
	for _, user := range kubeconfig.AuthInfos {
		user.Token = request.Status.Token
	}
	check(clientcmd.WriteToFile(*kubeconfig, l.operatorKubeconfig()))
	return l
}

func (l *lab) operatorKubeconfig() string { return filepath.Join(l.dir, "operator.conf") }

var processCPU = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`)

// apiServerSeconds is the CPU that the API server has used since it started.
func (l *lab) apiServerSeconds() float64 {
	metrics := l.open(http.MethodGet, "/metrics", nil)
	defer metrics.Close()
	return must(strconv.ParseFloat(string(processCPU.FindSubmatch(must(io.ReadAll(metrics)))[1]), 64))
}

func named(name string) object { return object{"name": name} }

func (l *lab) create(path string, body object) { l.call(http.MethodPost, path, body, nil) }

// call decodes the answer into reply, unless that is nil.
func (l *lab) call(method, path string, body object, reply any) {
	answer := l.open(method, path, body)
	defer answer.Close()
	if reply == nil {
		must(io.Copy(io.Discard, answer))
		return
	}
	check(json.NewDecoder(answer).Decode(reply))
}

func (l *lab) open(method, path string, body object) io.ReadCloser {
	var encoded []byte
	if body != nil {
		encoded = must(json.Marshal(body))
	}
	request := must(http.NewRequestWithContext(context.Background(), method, l.server+path, bytes.NewReader(encoded)))
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := l.client.Do(request)
	check(err)
	if response.StatusCode == http.StatusTooManyRequests {
		check(response.Body.Close())
		time.Sleep(time.Second)
		return l.open(method, path, body)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		log.Fatalf("%s %s: %s", method, path, must(io.ReadAll(response.Body)))
	}
	return response.Body
}
