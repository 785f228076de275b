package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// home is the namespace of everything that a scenario does not spread.
const home = "default"

func corePath(namespace, resource string) string {
	return "/api/v1/namespaces/" + namespace + "/" + resource
}

func rayPath(namespace, resource string) string {
	return "/apis/ray.io/v1/namespaces/" + namespace + "/" + resource
}

type object = map[string]any

// A benchEnv is a control plane, a view of its objects, and an operator's command line.
type benchEnv struct {
	command  []string
	plotFile string
	// dir is the cluster's own folder.
	dir    string
	server string
	client *http.Client
	// namespaces take turns at holding clusters and jobs.
	namespaces []string

	pods, clusters, jobs *view
}

func newBenchEnv(command []string, plotFile string) *benchEnv {
	admin := os.Getenv("KUBECONFIG")
	config := must(clientcmd.BuildConfigFromFlags("", admin))
	e := &benchEnv{
		command: command, plotFile: plotFile, dir: filepath.Dir(admin), server: config.Host,
		client: must(rest.HTTPClientFor(config)),
	}
	e.namespaces = []string{home}
	e.pods = e.watch("/api/v1/pods?labelSelector=ray.io/node-type&")
	e.clusters, e.jobs = e.watch("/apis/ray.io/v1/rayclusters?"), e.watch("/apis/ray.io/v1/rayjobs?")

	// The operator runs as a service account, so that the audit log holds its requests alone.
	e.create(corePath(home, "serviceaccounts"), object{"metadata": named("operator")})
	e.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", object{
		"metadata": named("operator"),
		"roleRef":  object{"kind": "ClusterRole", "name": "cluster-admin"},
		"subjects": []object{{"kind": "ServiceAccount", "name": "operator", "namespace": home}},
	})
	var request struct{ Status struct{ Token string } }
	e.call(http.MethodPost, corePath(home, "serviceaccounts/operator/token"), object{}, &request)
	kubeconfig := must(clientcmd.LoadFromFile(admin))
	for _, user := range kubeconfig.AuthInfos {
		user.Token = request.Status.Token
	}
	check(clientcmd.WriteToFile(*kubeconfig, e.operatorKubeconfig()))
	return e
}

// spread makes it ten namespaces, so that each holds a tenth of a scenario.
func (e *benchEnv) spread() *benchEnv {
	for i := 1; i < 10; i++ {
		namespace := fmt.Sprint("n", i)
		e.create("/api/v1/namespaces", object{"metadata": named(namespace)})
		await("a default ServiceAccount", func() bool {
			var accounts struct{ Items []object }
			e.call(http.MethodGet, corePath(namespace, "serviceaccounts"), nil, &accounts)
			return len(accounts.Items) > 0
		})
		e.namespaces = append(e.namespaces, namespace)
	}
	return e
}

func (e *benchEnv) namespaceOf(i int) string { return e.namespaces[i%len(e.namespaces)] }

func (e *benchEnv) operatorKubeconfig() string { return filepath.Join(e.dir, "operator.conf") }

func named(name string) object { return object{"name": name} }

func (e *benchEnv) create(path string, body object) { e.call(http.MethodPost, path, body, nil) }

// call decodes the answer into reply, unless that is nil.
func (e *benchEnv) call(method, path string, body object, reply any) {
	answer := e.open(method, path, body)
	defer answer.Close()
	if reply == nil {
		must(io.Copy(io.Discard, answer))
		return
	}
	check(json.NewDecoder(answer).Decode(reply))
}

func (e *benchEnv) open(method, path string, body object) io.ReadCloser {
	var encoded []byte
	if body != nil {
		encoded = must(json.Marshal(body))
	}
	request := must(http.NewRequestWithContext(context.Background(), method, e.server+path, bytes.NewReader(encoded)))
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := e.client.Do(request)
	check(err)
	if response.StatusCode == http.StatusTooManyRequests {
		check(response.Body.Close())
		time.Sleep(time.Second)
		return e.open(method, path, body)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		log.Fatalf("%s %s: %s", method, path, must(io.ReadAll(response.Body)))
	}
	return response.Body
}
