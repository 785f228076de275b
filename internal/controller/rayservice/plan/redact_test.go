package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestRaysMessagesLoseTheConfigsSecrets(t *testing.T) {
	config := serveConfig{
		Current: []byte(
			`{"applications":[{"import_path":"model:application","args":{"api_key":"k3y!","size":"enormous"},
			"runtime_env":{"env_vars":{"HF":"hf_abcdefgh","DEBUG":"1","PEM":"first line\nsecond line"}}}]}`),
		LastGood: []byte(`{"applications":[{"deployments":[{"user_config":{"auth":{"users":["hunter2"]}}}]}]}`),
	}
	for text, want := range map[string]string{
		"bad env {'HF': 'hf_abcdefgh', 'DEBUG': '1'}":   "bad env {'HF': '***', 'DEBUG': '1'}",
		`'first line\nsecond line'`:                     `'***\n***'`,
		"cut off at hf_abc...":                          "cut off at ***",
		"k3y! and hunter2":                              "*** and ***",
		"cannot import model:application as enormous":   "cannot import model:application as enormous",
		"fetch https://me:p/w@host/a.zip failed":        "fetch https://***@host/a.zip failed",
		"fetch https://me:pw@host/a.zip?sig=abc failed": "fetch https://***@host/a.zip?*** failed",
		"\x1b[36mray::build\x1b[39m":                    "ray::build",
	} {
		if got := config.redactor()(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestAStatusStaysSmallHoweverManyApplicationsFail(t *testing.T) {
	m := member{inSync: true, cluster: &Cluster{}}
	m.cluster.Serve.Applications = map[string]ray.Application{}
	for i := range 1000 {
		m.cluster.Serve.Applications[fmt.Sprint("app",
			i)] = ray.Application{Status: ray.AppDeployFailed, Message: strings.Repeat("x", 5000)}
	}
	got := m.applicationStatuses()
	if len(got) != 1000 || got["app0"].Message == "" || len(encode(got)) > 2*maxMessages {
		t.Errorf("%d applications take %d bytes", len(got), len(encode(got)))
	}
}

func TestALongMessageKeepsBothEnds(t *testing.T) {
	got := serveConfig{}.redactor()("Deploying failed\n" + strings.Repeat("é frame\n", 20_000) + "ValueError: why")
	if len(got) > raystatus.MaxMessage || !strings.HasPrefix(got, "Deploying failed") ||
		lastLine(got) != "ValueError: why" {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}
