package quarantine

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

func fetch(t *testing.T, path, reply string) *json.Decoder {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
	response, err := Transport(http.DefaultTransport).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return json.NewDecoder(response.Body)
}

func TestOneUnreadableObjectSpoilsNoListOrWatch(t *testing.T) {
	const path = "/apis/ray.io/v1/namespaces/rayjobs/rayclusters"
	const container = `"spec": {"headGroupSpec": {"template": {"spec": {"containers": [%s]}}}}`
	for fields, problem := range map[string]string{
		`"spec": {"suspend": "yes"}, "status": {"state": "ready"}`:                      "spec.suspend",
		`"status": {"lastUpdateTime": "soon"}`:                                          "soon",
		fmt.Sprintf(container, `{"livenessProbe": {"httpGet": {"port": 99999999999}}}`): "99999999999",
		fmt.Sprintf(container,
			`{"resources": {"limits": {"cpu": "1e-999999999"}}}`): "containers[0].resources.limits.cpu",
		fmt.Sprintf(container, `{"resources": {"limits": {"cpu": "1e-999999999`+"\u00a0"+`"}}}`):     "limits.cpu",
		fmt.Sprintf(container, `{"resources": {"limits": {"cpu": "1`+strings.Repeat("0", 99)+`"}}}`): "limits.cpu",
	} {
		good := `{"kind": "RayCluster", "metadata": {"name": "good", "labels": {"commit": "12e456789"}}, "spec": ` +
			`{"rayVersion": "2"}}`
		bad := `{"kind": "RayCluster", "metadata": {"name": "bad"}, ` + fields + `}`

		var list rayv1.RayClusterList
		if err := fetch(t, path, `{"kind": "RayClusterList", "items": [`+bad+`,`+good+`]}`).Decode(&list); err != nil {
			t.Fatal(err)
		}
		watch := fetch(t, path, `{"type": "ADDED", "object": `+bad+"}\n"+`{"type": "ADDED", "object": `+good+`}`)
		for range 2 {
			var event struct{ Object rayv1.RayCluster }
			if err := watch.Decode(&event); err != nil {
				t.Fatal(err)
			}
			list.Items = append(list.Items, event.Object)
		}

		for i := 0; i < 4; i += 2 {
			bad, good := &list.Items[i], &list.Items[i+1]
			if bad.Name != "bad" || !strings.Contains(Problem(bad), problem) || Problem(good) != "" ||
				good.Spec.RayVersion != "2" {
				t.Errorf("%s: the problems are %q and %q", fields, Problem(bad), Problem(good))
			}
		}
	}
}

func TestAnUnreadablePoolIsSetAsideToo(t *testing.T) {
	var list v1alpha1.RayClusterPoolList
	err := fetch(t, "/apis/remora.ray.io/v1alpha1/rayclusterpools", `{"kind": "RayClusterPoolList", "items": [
		{"kind": "RayClusterPool", "metadata": {"name": "bad"}, "spec": {"warm": 99999999999}}]}`).Decode(&list)
	if err != nil || !strings.Contains(Problem(&list.Items[0]), "spec.warm") {
		t.Errorf("got %+v, %v", list.Items, err)
	}
}
