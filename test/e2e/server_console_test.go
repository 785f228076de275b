//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

const trainScript = `import time
for epoch in range(1, 13):
    print(f"epoch {epoch:2}  loss {2.3 / epoch:.3f}", flush=True)
time.sleep(600)
`

// logInWith has the plugin use a token in place of the administrator's certificate.
func (e pluginEnv) logInWith(token string) {
	e.T.Helper()
	config, err := clientcmd.LoadFromFile(e.home + "/.kube/config")
	e.Must(err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token}
	e.Must(clientcmd.WriteToFile(*config, e.home+"/.kube/config"))
}

// call sends an editor's request without a body, and returns that of a success.
func (p portal) call(method, path string) io.Reader {
	p.T.Helper()
	web, err := rest.HTTPClientFor(p.config("edit"))
	p.Must(err)
	request, err := http.NewRequestWithContext(p.T.Context(), method, serverURL+path, nil)
	p.Must(err)
	response, err := web.Do(request)
	p.Must(err)
	p.T.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode >= http.StatusMultipleChoices {
		failure, _ := io.ReadAll(response.Body)
		p.T.Fatalf("%s %s: %s %s", method, path, response.Status, failure)
	}
	return response.Body
}

func TestTheSharedConsoleShowsARealJobAndWhoUsedTheHours(t *testing.T) {
	cli := newPluginEnv(t)
	cli.Operator.SetValues("server.url=https://console.localhost", "server.dashboardDomain=dashboards.localhost")
	p := portalOf(cli.Env)
	port := cli.launch(os.Getenv("PATH"), dev.tools+"/kubectl", "port-forward", "--kubeconfig", dev.kubeconfig,
		"--namespace", harness.ReleaseNamespace, "service/remora-server", ":8888").await(`127.0.0.1:(\d+)`)
	cli.logInWith(p.tokens["edit"])
	cli.write("project/train.py", trainScript, 0o644)
	cli.run("job", "submit", "--no-wait", "--name", "train", "--working-dir", "project", "--worker-replicas", "0",
		"--head-cpu", "1", "--head-memory", "2Gi", "--", "python", "train.py")

	page := browser.Open(cli.Namespace, "https://console.localhost:"+port+"/#/job/"+cli.Name+"/train")
	page.Fill("#token", p.tokens["edit"])
	page.Click("#paste button")
	page.See(".log", "epoch 12")
	page.See(".heading .badge", "Running")
	page.Screenshot("shared-job")
	dashboard := page.Follow("a", "Ray dashboard")
	dashboard.See("body", "Recent jobs", "train.py")
	dashboard.SeeNo("[role=dialog]")
	dashboard.Close()

	job := "/remora/v1/namespaces/" + cli.Name + "/rayjobs/train"
	followed := p.call(http.MethodGet, job+"/log?follow=true")
	p.call(http.MethodPost, job+"/stop")
	page.See(".heading .badge", "Stopped")
	if log, err := io.ReadAll(followed); err != nil || !strings.Contains(string(log), "epoch 12") {
		t.Errorf("the API's log ends with %v, and has:\n%s", err, log)
	}

	cli.run("delete", "rayjob/train", "--yes")
	editor := "system:serviceaccount:" + cli.Name + ":edit"
	cli.Eventually("the deleted job's hours to be its creator's", func() error {
		var report usage.Report
		cli.Must(json.Unmarshal([]byte(cli.run("usage", "--by", "user,run", "-o", "json")), &report))
		if len(report.Rows) != 1 || report.Rows[0].Keys[usage.ByUser] != editor ||
			report.Rows[0].Keys[usage.ByRun] != "RayJob/train" || report.Total.CPU == 0 {
			return fmt.Errorf("the report is %+v", report)
		}
		return nil
	})
}
